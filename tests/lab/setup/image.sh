# shellcheck shell=bash
# The Debian roots that nodes boot from, each with an apt repository of matching packages.

readonly node_packages=(
  systemd-sysv dbus openssh-server sudo iproute2 procps kmod conntrack socat ethtool ipset iptables
)
readonly vm_packages=(udev systemd-zram-generator e2fsprogs qemu-guest-agent)
readonly repository_packages=(
  apparmor wireguard-tools nfs-common open-iscsi ufw fish containerd containernetworking-plugins docker.io
)

# Checkouts with different recipes share the cache, so each recipe gets a folder of its own.
image_version=$(fingerprint "${BASH_SOURCE[0]}")
readonly container_image=$cache/images/container-$image_version vm_image=$cache/images/vm-$image_version

ensure_container_image() {
  build_once "${container_image##*/}" built build_image "$container_image" bookworm
}

ensure_vm_image() {
  build_once "${vm_image##*/}" built build_image "$vm_image" trixie "${vm_packages[@]}" linux-image-cloud-amd64
}

# build_image FOLDER SUITE PACKAGE...
build_image() {
  local folder=$1 suite=$2
  shift 2
  rm -rf --one-file-system "$folder"
  mkdir -p "$folder/apt/partial"
  # With an empty dpkg status, apt fetches every dependency, so a package that a test removes can be installed again.
  # shellcheck disable=SC2016
  REPOSITORY=$folder/apt PACKAGES="${node_packages[*]} ${repository_packages[*]}" \
    unshare --mount mmdebstrap --variant=minbase --include="${node_packages[*]} $*" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only $PACKAGES \
      -o Dir::State::status=/dev/null -o Dir::Cache::archives="$REPOSITORY" -o APT::Sandbox::User=root' \
    "$suite" "$folder/root"
  chroot "$folder/root" useradd --create-home --shell /bin/bash --password '*' ops
  rm -f "$folder"/root/etc/{ssh/ssh_host_*,machine-id,hostname,resolv.conf} "$folder/root/var/lib/dbus/machine-id"
  (cd "$folder/apt" && apt-ftparchive packages . >Packages && apt-ftparchive release . >../Release && mv ../Release .)
}
