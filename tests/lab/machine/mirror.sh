# shellcheck shell=bash
# The web server that stands in for the k3s release pages and for Debian's archive.

readonly mirror_url=http://$gateway

start_mirror() {
  mkdir -p "$state/mirror/apt"
  # Links to files, in real folders, so that a test can add or replace a release without touching the cache.
  cp --recursive --symbolic-link "$state/k3s/releases" "$state/mirror/k3s"
  ln -s "$container_image/apt" "$state/mirror/apt/container"
  ln -s "$vm_image/apt" "$state/mirror/apt/vm"
  daemon "$state/mirror.log" busybox httpd -f -vv -p "$gateway:80" -h "$state/mirror"
  wait_until 10 "the mirror did not start; see $state/mirror.log" \
    in_network curl --silent --fail --noproxy '*' --head "$mirror_url/apt/container/Release"
}
