# shellcheck shell=bash disable=SC2034
# firewalld runs, and lets in only SSH.

packages=(firewalld)

set_up() {
  # It brings logind's sessions along, whose mount outlasts a login by some seconds.
  sed -i /pam_systemd/d "$1/etc/pam.d/common-session"
}
