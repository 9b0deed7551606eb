# shellcheck shell=bash
# What a login or sudo creates is private, unless it sees to that itself.

set_up() {
  echo 'session optional pam_umask.so umask=077' >>"$1/etc/pam.d/common-session"
  echo 'Defaults umask=0077' | install -m 440 /dev/stdin "$1/etc/sudoers.d/umask"
}
