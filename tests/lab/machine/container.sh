# shellcheck shell=bash
# Nodes that are privileged LXC containers, each a thin overlay on the one image.

readonly cgroup=k3s-pulumi-lab

# These would act on the host's kernel, or have no use in the lab.
readonly masked_in_containers=(
  systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-modules-load.service systemd-pstore.service
  systemd-journald-audit.socket systemd-udevd.service systemd-udev-trigger.service systemd-random-seed.service
  sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount e2scrub_reap.service getty.target
)

container_create() {
  local node=$1 folder=$nodes/$1 root=$nodes/$1/root unit
  if [[ -e $state/small-disks ]]; then
    mkdir "$folder/disk"
    mount -t tmpfs -o size=96m,mode=755 disk "$folder/disk"
    root=$folder/disk/root
  fi
  write_node_files "$node" "$root"
  for unit in "${masked_in_containers[@]}"; do mask_unit "$root" "$unit"; done
  install -D "$checkout/tests/lab/machine/container-init" "$root/usr/lib/lab/init"
  cp "$checkout/tests/lab/machine/container.seccomp" "$folder/seccomp"
  # Container runtimes cannot stack their overlays on the root's, so their data lies on plain folders.
  mkdir -p "$folder"/{rancher,containerd,docker}
  write_workload_image "$folder/rancher"
  cat >"$folder/config" <<END
lxc.uts.name = $node
lxc.rootfs.path = overlay:$(layers_under "$node"):$root
lxc.init.cmd = /usr/lib/lab/init
lxc.signal.halt = SIGRTMIN+3
lxc.log.file = $folder/lxc.log
lxc.console.logfile = $folder/console.log
lxc.pty.max = 1024
lxc.apparmor.profile = unconfined
lxc.seccomp.profile = $folder/seccomp
lxc.cgroup.relative = 1
lxc.cgroup.dir = $cgroup
lxc.mount.auto = proc:mixed sys:mixed cgroup:rw:force
lxc.mount.entry = $folder/rancher var/lib/rancher none bind,create=dir 0 0
lxc.mount.entry = $folder/containerd var/lib/containerd none bind,create=dir 0 0
lxc.mount.entry = $folder/docker var/lib/docker none bind,create=dir 0 0
lxc.mount.entry = $(realpath "$state/k3s/runtime") usr/lib/k3s-stand-in none bind,ro 0 0
lxc.net.0.type = veth
lxc.net.0.link = $bridge
lxc.net.0.name = eth0
lxc.net.0.flags = up
lxc.net.0.hwaddr = $(hardware_address_of "$node")
lxc.net.0.ipv4.address = $(address_of "$node")/$prefix_length $subnet.255.255
lxc.net.0.ipv4.gateway = $gateway
END
  apply_flavour "$node" "$root"
}

# Its small disk, and the root of a flavour whose set-up failed.
unmount_node() {
  local path
  for path in "$1"/{merged,disk}; do
    if mountpoint --quiet "$path"; then umount --lazy "$path"; fi
  done
}

lxc() { in_network "lxc-$1" --lxcpath "$nodes" --name "$2" "${@:3}"; }

container_is_running() { [[ $(lxc info "$1" --state --no-humanize 2>/dev/null) =~ RUNNING|STARTING|STOPPING ]]; }

# lxc-start looks for the bridge in sysfs, which shows the network of whoever mounted it. Replacing all of /sys, as
# `ip netns exec` does, would hide the cgroups.
container_start() {
  # shellcheck disable=SC2016
  in_network unshare --mount sh -ec '
    mount -t sysfs sysfs /mnt
    mount --bind /mnt/class/net /sys/class/net
    mount --bind /mnt/devices/virtual/net /sys/devices/virtual/net
    umount /mnt
    cd / && exec lxc-start --lxcpath "$1" --name "$2"' - "$nodes" "$1" </dev/null ||
    die "$1 did not start: $(tail -n 5 "$nodes/$1/lxc.log")"
}

container_stop() { lxc stop "$1" --kill; }

container_exec() {
  local node=$1
  shift
  lxc attach "$node" --clear-env --set-var HOME=/root --set-var "PATH=/usr/lib/lab/bin:/usr/lib/lab/sbin:$node_path" -- "$@"
}

# LXC leaves its cgroups behind when it is killed. One that still holds a dying process cannot be removed yet.
remove_cgroups() {
  find /sys/fs/cgroup -depth -type d \( -name "$cgroup" -o -path "*/$cgroup/*" \) -delete || true
  [[ -z $(find /sys/fs/cgroup -type d -name "$cgroup" -print -quit) ]]
}
