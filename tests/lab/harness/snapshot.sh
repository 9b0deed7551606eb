#!/bin/sh
# Runs on a node. Prints what must be the same after `destroy` as before `up`, as records of "name<TAB>value<NUL>".
set -eu
export LC_ALL=C

# list NAME COMMAND...: one record for each line that the command prints.
list() {
  name=$1
  shift
  lines=$("$@")
  printf '%s\n' "$lines" | sed -n "s/\t/ /g; s/  */ /g; s/ \$//; s/^..*/$name &\tpresent/p" | tr '\n' '\0'
}

# Just after a boot, an IPv6 address is still being checked for duplicates and has no route yet.
for _ in 1 2 3 4 5 6 7 8 9 10; do
  [ -n "$(ip -6 address show dev eth0 tentative)" ] || break
  sleep 0.5
done

set --
for path in /etc /usr/local /opt /home /root /var/lib/rancher /var/lib/kubelet /var/lib/cni /var/lib/k3s-pulumi \
  /var/log/pods /var/log/containers /run/k3s /run/flannel /dev/kmsg; do
  if [ -e "$path" ] || [ -L "$path" ]; then set -- "$@" "$path"; fi
done
# A running cluster removes files while they are being listed.
find "$@" -ignore_readdir_race -printf 'file %p\t%y %m %u:%g' \( -type l -printf ' -> %l' -o -true \) -printf '\0'
find "$@" -ignore_readdir_race -type f -print0 | xargs -0 sha256sum --zero 2>/dev/null |
  sed -zE 's/^(\w+)  (.*)/file \2\t\1/'

# Left out: counters, random values, and what the kernel works out from its load or its free memory.
sysctl --all 2>/dev/null |
  grep -Ev '^(fs\.(aio-nr|dentry-state|file-nr|inode-(nr|state)|quota\.)|kernel\.(ns_last_pid|pty\.nr|random\.(boot_id|entropy_avail|uuid)|perf_event_max_sample_rate|hung_task_detect_count)|vm\.user_reserve_kbytes|net\.(netfilter\.nf_conntrack_count|core\.netdev_rss_key|ipv4\.tcp_fastopen_key))' |
  sed 's/\t/ /g; s/^\([^ ]*\) = */sysctl \1\t/' | tr '\n' '\0'

# Interface numbers change with every boot.
links() { ip -oneline link | sed -E 's/^[0-9]+: //; s/@if[0-9]+//; s/\\//g'; }
addresses() { ip -oneline address | awk '{ print $2, $3, $4 }'; }
routes() { ip -4 route show table all && ip -6 route show table all; }
rules() { "$1" 2>/dev/null | awk '/^\*/ { table = substr($0, 2) } /^-/ { print table, $0 } /^:/ && $2 != "ACCEPT" { print table, $1, $2 }'; }

services() {
  if [ -d /run/openrc ]; then
    find /run/openrc/started -name 'k3s*' -printf '%f\n'
  else
    systemctl list-units --type=service --state=running --plain --no-legend 'k3s*' | awk '{ print $1 }'
  fi
}

list service services
list link links
list address addresses
list route routes
list mount findmnt --raw --noheadings --output TARGET,FSTYPE,PROPAGATION
list iptables rules iptables-save
list ip6tables rules ip6tables-save
# shellcheck disable=SC2016
list package dpkg-query --show --showformat '${Package} ${Version} ${db:Status-Status}\n'
