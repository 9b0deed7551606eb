# shellcheck shell=bash
# The node that is a virtual machine, for what needs a kernel of its own: swap, modules and host-wide sysctls.

vm_create() {
  local node=$1 folder=$nodes/$1
  write_node_files "$node" "$folder/root"
  write_vm_files "$node" "$folder/root"
  write_workload_image "$folder/root/var/lib/rancher"
  mkdir "$folder/work" "$folder/merged"
  # shellcheck disable=SC2016
  unshare --mount sh -ec '
    mount -t overlay -o "lowerdir=$1,upperdir=$2/root,workdir=$2/work" overlay "$2/merged"
    mke2fs -q -t ext4 -d "$2/merged" "$2/root.img" 20G' - "$vm_image/root" "$folder" >/dev/null
  mke2fs -q -t ext4 -O ^has_journal -d "$state/k3s/runtime/" "$folder/runtime.img" 8G >/dev/null
}

write_vm_files() {
  local node=$1 root=$2 wanted=$2/etc/systemd/system/multi-user.target.wants generator
  mkdir -p "$root/etc/systemd/network" "$wanted"
  cat >"$root/etc/fstab" <<END
/dev/vda / ext4 defaults 0 1
/dev/vdb /usr/lib/k3s-stand-in ext4 ro 0 0
END
  cat >"$root/etc/systemd/network/eth0.network" <<END
[Match]
Name=eth0

[Network]
Address=$(address_of "$node")/$prefix_length
Gateway=$gateway
END
  ln -s /usr/lib/systemd/system/systemd-networkd.service "$wanted"
  mask_unit "$root" getty.target
  mask_unit "$root" e2scrub_reap.service
  # Each runs at every daemon-reload, which is slow without KVM.
  mkdir -p "$root/etc/systemd/system-generators"
  for generator in debug getty hibernate-resume run ssh system-update sysv tpm2; do
    ln -s /dev/null "$root/etc/systemd/system-generators/systemd-$generator-generator"
  done
}

vm_is_running() { [[ -f $nodes/$1/pid ]] && grep -qsF "$nodes/$1/pid" "/proc/$(cat "$nodes/$1/pid")/cmdline"; }

vm_start() {
  # With two emulated processors, one can run code that the kernel is patching on the other, and panic on its int3.
  local folder=$nodes/$1 processor=(-accel tcg -cpu qemu64 -smp 1)
  if has_kvm; then processor=(-accel kvm -cpu host -smp 2); fi
  start_qemu "$1" qemu-system-x86_64 "${processor[@]}" -m 3G \
    -kernel "$vm_image/root/vmlinuz" -initrd "$vm_image/root/initrd.img" \
    -append 'root=/dev/vda rw console=ttyS0 net.ifnames=0 noresume nokaslr mitigations=off quiet' \
    -drive "file=$folder/root.img,format=raw,if=virtio,cache=unsafe" \
    -drive "file=$folder/runtime.img,format=raw,if=virtio,readonly=on"
}

# start_qemu NODE PROGRAM OPTION...: adds the lab's network, the console and the guest agent's port.
start_qemu() {
  local node=$1 folder=$nodes/$1
  shift
  if ! ip -netns "$namespace" link show "$node" >/dev/null 2>&1; then
    ip -netns "$namespace" tuntap add "$node" mode tap
    ip -netns "$namespace" link set "$node" master "$bridge" up
  fi
  daemon "$folder/qemu.log" "$@" -nodefaults -display none -pidfile "$folder/pid" \
    -device virtio-rng-pci -serial "file:$folder/console.log" \
    -netdev "tap,id=lab,ifname=$node,script=no,downscript=no" \
    -device "virtio-net-pci,netdev=lab,romfile=,mac=$(hardware_address_of "$node")" \
    -chardev "socket,id=agent,path=$folder/agent,server=on,wait=off" \
    -device virtio-serial-pci -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0
  wait_until 30 "$node did not start; see $folder/qemu.log" vm_is_running "$node"
}

# Some virtual hosts offer /dev/kvm without the processor support that an ordinary guest needs.
has_kvm() { [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; }

vm_stop() {
  # A container's writes survive a power cut, so these do too.
  vm_exec "$1" sync </dev/null >/dev/null 2>&1 || true
  kill -KILL "$(<"$nodes/$1/pid")"
  wait_until 30 "$1 did not stop" vm_has_stopped "$1"
}

vm_has_stopped() { ! vm_is_running "$1"; }

vm_exec() {
  local node=$1
  shift
  vm_is_running "$node" || { say "error: $node is powered off" && return 1; }
  node "$checkout/tests/lab/machine/vm-exec.mjs" "$nodes/$node/agent" env -i HOME=/root "PATH=$node_path" "$@"
}
