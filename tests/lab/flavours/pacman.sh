# shellcheck shell=bash disable=SC2034,SC2154
# Calls itself Arch, and has pacman with an empty repository. /usr/lib/lab/publish puts packages into it.

packages=(pacman-package-manager makepkg libarchive-tools)

set_up() {
  local root=$1
  echo ID=arch | install -m 644 /dev/stdin "$root/etc/os-release"
  printf '[options]\nArchitecture = auto\nSigLevel = Never\n[lab]\nServer = file:///srv/repository\n' >"$root/etc/pacman.conf"
  mkdir -p "$root/var/lib/pacman" "$root/var/cache/pacman/pkg"
  install -D "$flavours/publish/pacman" "$root/usr/lib/lab/publish"
}
