# shellcheck shell=bash
# What containers and virtual machines have in common.
# Each kind supplies <kind>_create, _is_running, _start, _stop and _exec.

readonly nodes=$state/nodes node_path=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

kind_of() {
  case $1=$(flavour_of "$1") in
  vm*) echo vm ;;
  *=arm64) echo arm64 ;;
  *) echo container ;;
  esac
}

require_node() {
  require_lab
  [[ ${1:-} =~ ^[a-z]+[0-9]+$ && -d $nodes/$1 ]] || die "the lab has no node '${1:-}'. It has: $(cd "$nodes" && echo *)"
}

create_node() {
  mkdir -p "$nodes/$1"
  "$(kind_of "$1")_create" "$1"
}

start_node() {
  local kind
  kind=$(kind_of "$1")
  "${kind}_is_running" "$1" || "${kind}_start" "$1"
  # A journey takes the lab down, and the log with it.
  (wait_until 300 "$1 did not boot; see the logs in $nodes/$1" has_booted "$1") ||
    die "the end of its console:"$'\n'"$(tail -n 60 "$nodes/$1/console.log")"
}

stop_node() {
  local kind
  kind=$(kind_of "$1")
  if "${kind}_is_running" "$1"; then "${kind}_stop" "$1"; fi
}

exec_on_node() { "$(kind_of "$1")_exec" "$@"; }

wipe_node() {
  stop_node "$1"
  unmount_node "$nodes/$1"
  rm -rf --one-file-system "${nodes:?}/$1"
  create_node "$1"
  start_node "$1"
}

reboot_node() {
  local old_boot
  old_boot=$(boot_id "$1")
  # The shutdown may end the command before it returns.
  if [[ $(kind_of "$1") != container ]]; then
    # Without KVM, QEMU spends minutes on a reset, and seconds on a new start.
    exec_on_node "$1" /sbin/poweroff </dev/null || true
    wait_until 300 "$1 did not shut down; see the logs in $nodes/$1" vm_has_stopped "$1"
  else
    exec_on_node "$1" /sbin/reboot </dev/null || true
    wait_until 300 "$1 did not reboot; see the logs in $nodes/$1" has_left_boot "$1" "$old_boot"
  fi
  start_node "$1"
}

boot_id() { exec_on_node "$1" cat /proc/sys/kernel/random/boot_id </dev/null; }

has_left_boot() {
  local current
  current=$(boot_id "$1") && [[ $current != "$2" ]]
}

# Not `systemctl is-system-running`: that would wait for a k3s that is itself waiting for other nodes.
has_booted() {
  # shellcheck disable=SC2016
  exec_on_node "$1" sh -c '[ ! -x /usr/lib/lab/has-booted ] || exec /usr/lib/lab/has-booted
    systemctl is-active basic.target &&
    test -z "$(systemctl list-jobs --no-legend ssh.service systemd-user-sessions.service)"' </dev/null
}

# write_node_files NODE ROOT: what sets this machine apart from the image.
write_node_files() {
  local node=$1 root=$2 kind unit
  kind=$(kind_of "$node")
  mkdir -p "$root"/etc/{apt/sources.list.d,ssh/sshd_config.d,sudoers.d,systemd/system} "$root/usr/lib/k3s-stand-in"
  echo "$node" >"$root/etc/hostname"
  printf '127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n' "$node" >"$root/etc/hosts"
  echo "nameserver $gateway" >"$root/etc/resolv.conf"
  tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
  echo "deb [trusted=yes] $mirror_url/apt/$kind ./" >"$root/etc/apt/sources.list"
  echo 'ops ALL=(ALL) NOPASSWD: ALL' | install -m 440 /dev/stdin "$root/etc/sudoers.d/ops"

  ssh-keygen -q -t ed25519 -N '' -C '' -f "$root/etc/ssh/ssh_host_ed25519_key"
  # At this level sshd logs every connection, which is how tests count them.
  printf 'HostKey /etc/ssh/ssh_host_ed25519_key\nLogLevel VERBOSE\n' >"$root/etc/ssh/sshd_config.d/lab.conf"
  install -d -o 1000 -g 1000 -m 700 "$root/home/ops" "$root/home/ops/.ssh"
  install -o 1000 -g 1000 -m 600 "$ssh_key.pub" "$root/home/ops/.ssh/authorized_keys"

  # Periodic jobs would change a node behind a test's back.
  for unit in apt-daily apt-daily-upgrade dpkg-db-backup e2scrub_all fstrim systemd-tmpfiles-clean; do
    mask_unit "$root" "$unit.timer"
  done
}

mask_unit() { ln -s /dev/null "$1/etc/systemd/system/$2"; }

# The real k3s imports the archives that it finds in its images folder.
write_workload_image() {
  if [[ -f $state/k3s/workload.tar ]]; then install -D -m 644 "$state/k3s/workload.tar" "$1/k3s/agent/images/workload.tar"; fi
}
