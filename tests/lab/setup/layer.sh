# shellcheck shell=bash
# More Debian packages, as a layer over the containers' image.

# layer_of PACKAGE...: prints the folder of the layer that has them.
layer_of() { echo "$cache/images/layer-$(echo "$image_version $*" | fingerprint - "${BASH_SOURCE[0]}")"; }

# ensure_layer PACKAGE...: a name that ends in /trixie comes from Debian 13, with whatever it needs from there.
ensure_layer() {
  local folder
  folder=$(layer_of "$@")
  build_once "${folder##*/}" built build_layer "$folder" "$@"
}

build_layer() {
  local folder=$1 root=$1/merged package older=() newer=()
  shift
  for package; do
    if [[ $package == */trixie ]]; then newer+=("${package%/*}"); else older+=("$package"); fi
  done
  rm -rf --one-file-system "$folder"
  mkdir -p "$folder"/{root,work,merged}
  # shellcheck disable=SC2016
  unshare --mount bash -euc "$(declare -f install_in_layer)"'
    mount -t overlay -o "lowerdir=$1,upperdir=$2/root,workdir=$2/work" overlay "$2/merged"
    cp /etc/resolv.conf "$3/etc/resolv.conf"
    printf "#!/bin/sh\nexit 101\n" | install /dev/stdin "$3/usr/sbin/policy-rc.d"
    if [[ -n $4 ]]; then install_in_layer "$3" $4; fi
    if [[ -n $5 ]]; then
      echo "deb http://deb.debian.org/debian trixie main" >"$3/etc/apt/sources.list"
      install_in_layer "$3" $5
    fi
    rm -f "$3"/{etc/resolv.conf,usr/sbin/policy-rc.d,var/cache/apt/*.bin,var/cache/apt/archives/*.deb,var/lib/apt/lists/*_*}
    rm -f "$3"/etc/ssh/ssh_host_*
  ' - "$container_image/root" "$folder" "$root" "${older[*]}" "${newer[*]}"
}

# The packages' own scripts get no network, no processes and no /proc/sys of this machine to change.
install_in_layer() {
  local root=$1 install=(apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "${@:2}")
  export DEBIAN_FRONTEND=noninteractive
  chroot "$root" apt-get update -o Acquire::Languages=none -o APT::Update::Error-Mode=any
  chroot "$root" "${install[@]}" --download-only
  unshare --mount --net --uts --pid --fork chroot "$root" sh -ec 'mount -t proc -o ro proc /proc; "$@"' - "${install[@]}"
}
