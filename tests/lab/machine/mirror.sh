# shellcheck shell=bash
# The web server that stands in for the k3s release pages and for Debian's archive.

readonly mirror_url=http://$gateway

start_mirror() {
  mkdir -p "$state/mirror/apt"
  mirror_releases "$state/k3s/releases" "$state/mirror/k3s"
  ln -s "$container_image/apt" "$state/mirror/apt/container"
  ln -s "$vm_image/apt" "$state/mirror/apt/vm"
  daemon "$state/mirror.log" busybox httpd -f -vv -p "$gateway:80" -h "$state/mirror"
  wait_until 10 "the mirror did not start; see $state/mirror.log" \
    in_network curl --silent --fail --noproxy '*' --head "$mirror_url/apt/container/Release"
}

# mirror_releases FROM TO: links to files, in real folders, so that a test can add or replace a release and leave FROM as it is.
mirror_releases() { cp --recursive --dereference --symbolic-link "$1" "$2"; }
