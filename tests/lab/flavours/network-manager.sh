# shellcheck shell=bash disable=SC2034
# NetworkManager runs. Its owner has told it to leave eth0, which LXC sets up, and resolv.conf alone.

packages=(network-manager)

set_up() {
  # It brings logind's sessions along, whose mount outlasts a login by some seconds.
  sed -i /pam_systemd/d "$1/etc/pam.d/common-session"
  printf '[main]\ndns=none\n[keyfile]\nunmanaged-devices=interface-name:eth0\n' >"$1/etc/NetworkManager/conf.d/lab.conf"
}
