# shellcheck shell=bash
# What the arm64 node needs. No arm64 program runs on this machine, so its packages are only unpacked.

readonly arm64_packages=(
  base-files base-passwd bash busybox coreutils dash dpkg findutils grep gzip mawk mount sed tar util-linux
  openrc openssh-server sudo libpam-runtime iproute2 iptables procps kmod qemu-guest-agent linux-image-cloud-arm64
)
readonly arm64_versions=(v1.34.0+k3s1 "$fresh_version")

arm64_image=$cache/images/arm64-$(echo "${arm64_packages[*]}" | fingerprint -)
readonly arm64_image arm64_releases=$cache/k3s/instant-arm64

set_up_arm64() {
  ensure_programs qemu-system-aarch64:qemu-system-arm mke2fs:e2fsprogs depmod:kmod
  build_once "${arm64_image##*/}" built unpack_arm64_image
  build_once instant-arm64 "${arm64_versions[*]} $(<"$cache/k3s/instant/.stamp")" build_arm64_releases
}

unpack_arm64_image() {
  local root=$arm64_image/root
  rm -rf --one-file-system "$arm64_image"
  mkdir -p "$arm64_image"
  unshare --mount mmdebstrap --variant=extract --architectures=arm64 --include="${arm64_packages[*]}" trixie "$root"
  rm -rf "$root"/usr/share/{doc,locale,man}
  depmod --basedir "$root" "$(ls "$root/usr/lib/modules")"
}

# The instant k3s imports no images, so its airgap archive has only to differ from the other architecture's.
build_arm64_releases() {
  local version release archive=k3s-airgap-images-arm64.tar.zst
  rm -rf "$arm64_releases"
  for version in "${arm64_versions[@]}"; do
    release=$arm64_releases/$version
    mkdir -p "$release"
    CGO_ENABLED=0 GOARCH=arm64 go build -C "$checkout/tests/lab/k3s" -buildvcs=false \
      -ldflags "-s -w -X k3slab/cli.Version=$version" -o "$release/k3s-arm64" ./instant
    tar --create --zstd --file "$release/$archive" --files-from /dev/null
    (cd "$release" && sha256sum k3s-arm64 "$archive" >sha256sum-arm64.txt)
  done
}
