# shellcheck shell=bash
# ops has no key. Its password is "lab", and sudo and doas ask for it too. It goes after doas.

set_up() {
  local root=$1
  rm "$root/home/ops/.ssh/authorized_keys"
  echo ops:lab | chroot "$root" chpasswd
  sed -i 's/NOPASSWD: //' "$root/etc/sudoers.d/ops"
  if [[ -e $root/etc/doas.conf ]]; then sed -i 's/nopass //' "$root/etc/doas.conf"; fi
}
