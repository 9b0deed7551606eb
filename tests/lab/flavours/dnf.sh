# shellcheck shell=bash disable=SC2034,SC2154
# Calls itself Rocky Linux, and has dnf with an empty repository. /usr/lib/lab/publish puts packages into it.

packages=(dnf rpm createrepo-c)

set_up() {
  local root=$1
  printf 'ID=rocky\nID_LIKE="rhel centos fedora"\nVERSION_ID=9.5\n' | install -m 644 /dev/stdin "$root/etc/os-release"
  # Debian's rpm would keep its database in root's home.
  echo '%_dbpath /var/lib/rpm' | install -D -m 644 /dev/stdin "$root/etc/rpm/macros"
  printf '[lab]\nname=lab\nbaseurl=file:///srv/repository\ngpgcheck=0\n' | install -D -m 644 /dev/stdin "$root/etc/yum.repos.d/lab.repo"
  install -D "$flavours/publish/rpm" "$root/usr/lib/lab/publish"
}
