# shellcheck shell=bash
# The releases that the lab's mirror serves. Each kind fills a folder with releases/<version>/ and runtime/.

readonly k3s_versions=(v1.33.4+k3s1 v1.34.0+k3s1 v1.34.3+k3s1)
readonly workload_image=docker.io/library/busybox:1.37

k3s_folder() { echo "$cache/k3s/$1"; }

ensure_k3s() {
  local folder
  folder=$(k3s_folder "$1")
  if [[ $1 == release ]]; then
    build_once k3s-release "${k3s_versions[*]} $workload_image" download_releases "$folder"
  else
    ensure_go
    "$checkout/tests/lab/k3s/build" "$1" "$folder" >&2
  fi
}

download_releases() {
  local folder=$1 arch=amd64 binary=k3s version asset
  if [[ $HOSTTYPE == aarch64 ]]; then arch=arm64 binary=k3s-arm64; fi
  for version in "${k3s_versions[@]}"; do
    for asset in "$binary" "sha256sum-$arch.txt" "k3s-airgap-images-$arch.tar.zst"; do
      curl --fail --location --retry 3 --create-dirs --output "$folder/releases/$version/$asset" \
        "https://github.com/k3s-io/k3s/releases/download/${version/+/%2B}/$asset"
    done
    (cd "$folder/releases/$version" && sha256sum --check --ignore-missing "sha256sum-$arch.txt")
  done
  # The release's own archive lacks the image that tests run, and nodes have no registry to pull it from.
  mkdir -p "$folder/runtime"
  rm -f "$folder/workload.tar"
  skopeo copy "docker://$workload_image" "docker-archive:$folder/workload.tar:$workload_image"
}
