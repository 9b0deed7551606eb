# shellcheck shell=bash disable=SC2034
# doas in place of sudo, as on Alpine.

packages=(opendoas)

set_up() {
  rm "$1/usr/bin/sudo"
  echo 'permit nopass ops' >"$1/etc/doas.conf"
}
