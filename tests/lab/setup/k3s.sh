# shellcheck shell=bash
# The releases that the lab's mirror serves, as <version>/<asset>, and what else the nodes of each kind need.

readonly fresh_version=v1.34.3+k3s1
readonly published_versions=(v1.33.4+k3s1 v1.34.1+k3s1 "$fresh_version")
readonly workload_image=docker.io/library/busybox:1.37

if [[ $HOSTTYPE == aarch64 ]]; then
  readonly release_assets=(k3s-arm64 sha256sum-arm64.txt k3s-airgap-images-arm64.tar.zst)
else
  readonly release_assets=(k3s sha256sum-amd64.txt k3s-airgap-images-amd64.tar.zst)
fi

# The scripts change their folder, after which a relative path would name another.
if [[ -d ${K3S_LAB_RELEASES:-} ]]; then K3S_LAB_RELEASES=$(realpath "$K3S_LAB_RELEASES"); fi

serves_own_releases() { [[ $1 == release && -n ${K3S_LAB_RELEASES:-} ]]; }

ensure_k3s() {
  local folder=$cache/k3s/$1
  if serves_own_releases "$1"; then return; fi
  if [[ $1 == release ]]; then
    ensure_programs skopeo:skopeo
    build_once k3s-release "${published_versions[*]} $workload_image" download_releases "$folder"
  else
    ensure_go
    "$checkout/tests/lab/k3s/build" "$1" "$folder" >&2
  fi
}

# link_k3s KIND PATH: makes PATH lead to releases/, to runtime/ and, if the kind has one, to workload.tar.
link_k3s() {
  if serves_own_releases "$1"; then
    mkdir -p "$2/runtime"
    ln -s "$K3S_LAB_RELEASES" "$2/releases"
  else
    ln -s "$cache/k3s/$1" "$2"
  fi
}

check_own_releases() {
  local asset found missing=()
  [[ -d $K3S_LAB_RELEASES ]] || die "K3S_LAB_RELEASES is $K3S_LAB_RELEASES, which is not a folder"
  for asset in "${release_assets[@]}"; do
    [[ -f $K3S_LAB_RELEASES/$fresh_version/$asset ]] || missing+=("$fresh_version/$asset")
  done
  ((${#missing[@]} > 0)) || return 0
  found=$(cd "$K3S_LAB_RELEASES" && find -L . -maxdepth 2 -type f -printf '  %P\n' | LC_ALL=C sort)
  die "a fresh lab runs k3s $fresh_version. Add these to $K3S_LAB_RELEASES (K3S_LAB_RELEASES):
$(printf '  %s\n' "${missing[@]}")
Found there:
${found:-  nothing}"
}

download_releases() {
  local folder=$1 version asset
  for version in "${published_versions[@]}"; do
    for asset in "${release_assets[@]}"; do
      curl --fail --location --retry 3 --create-dirs --output "$folder/releases/$version/$asset" \
        "https://github.com/k3s-io/k3s/releases/download/${version/+/%2B}/$asset"
    done
    (cd "$folder/releases/$version" && sha256sum --check --ignore-missing sha256sum-*.txt)
  done
  # The release's own archive lacks the image that tests run, and nodes have no registry to pull it from.
  mkdir -p "$folder/runtime"
  rm -f "$folder/workload.tar"
  skopeo copy "docker://$workload_image" "docker-archive:$folder/workload.tar:$workload_image"
}
