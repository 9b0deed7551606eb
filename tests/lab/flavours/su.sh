# shellcheck shell=bash
# No sudo. Root's password is "lab".

set_up() {
  rm "$1/usr/bin/sudo"
  echo root:lab | chroot "$1" chpasswd
}
