# shellcheck shell=bash disable=SC2034
# ufw is enabled, and lets in only SSH.

packages=(ufw)

set_up() {
  # ufw asks iptables what it supports, so it gets a network of its own.
  unshare --mount --net chroot "$1" sh -ec 'mount -t proc -o ro proc /proc; ufw allow 22/tcp' >/dev/null
  sed -i s/^ENABLED=no/ENABLED=yes/ "$1/etc/ufw/ufw.conf"
}
