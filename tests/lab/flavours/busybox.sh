# shellcheck shell=bash disable=SC2034,SC2154
# BusyBox in place of the shell and the base tools, and no apt. It goes with openrc, since systemd needs util-linux.

packages=(busybox)
lxc_settings=("${keep_tools_for_the_lab[@]}")

set_up() {
  local root=$1 applet applets programs
  chroot "$root" usermod --shell /bin/sh ops
  chroot "$root" usermod --shell /bin/sh root
  applets=$(chroot "$root" busybox --list | grep -vE '^(dpkg|rpm)')
  # Debian builds BusyBox without its flock.
  programs=$(programs_of "$root" apt bash bsdutils coreutils dash debianutils diffutils findutils grep gzip hostname iproute2 \
    kmod mawk mount procps sed tar util-linux | grep -v '/flock$')
  xargs rm -f "$root/usr/bin/awk" <<<"$programs"
  for applet in $applets; do
    [[ -e $root/usr/bin/$applet || -L $root/usr/sbin/$applet || -e $root/usr/sbin/$applet ]] ||
      ln -sf /bin/busybox "$root/usr/bin/$applet"
  done
}
