# shellcheck shell=bash disable=SC2034,SC2154
# Calls itself openSUSE, and has zypper with an empty repository. /usr/lib/lab/publish puts packages into it.

packages=(zypper rpm createrepo-c)

set_up() {
  local root=$1
  printf 'ID=opensuse-leap\nID_LIKE="suse opensuse"\nVERSION_ID=15.6\n' | install -m 644 /dev/stdin "$root/etc/os-release"
  # Debian's rpm would keep its database in root's home.
  echo '%_dbpath /var/lib/rpm' | install -D -m 644 /dev/stdin "$root/etc/rpm/macros"
  printf '[lab]\nname=lab\nbaseurl=file:///srv/repository\ngpgcheck=0\nautorefresh=1\n' |
    install -D -m 644 /dev/stdin "$root/etc/zypp/repos.d/lab.repo"
  install -D "$flavours/publish/rpm" "$root/usr/lib/lab/publish"
}
