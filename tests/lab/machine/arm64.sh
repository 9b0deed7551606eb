# shellcheck shell=bash
# A node of the flavour arm64: an emulated machine, which is reached and stopped like the other virtual one.

arm64_create() {
  local node=$1 folder=$nodes/$1
  write_node_files "$node" "$folder/root"
  mkdir "$folder/work" "$folder/merged"
  mount -t overlay -o "lowerdir=$arm64_image/root,upperdir=$folder/root,workdir=$folder/work" overlay "$folder/merged"
  with_flavours arm64 set_up "$folder/merged" "$(address_of "$node")/$prefix_length"
  mke2fs -q -t ext4 -d "$folder/merged" "$folder/root.img" 4G >/dev/null
  umount "$folder/merged"
}

# The kernel has NVMe built in, so it needs no initrd.
arm64_start() {
  start_qemu "$1" qemu-system-aarch64 -machine virt -accel tcg -cpu cortex-a72 -smp 2 -m 1G \
    -kernel "$arm64_image"/root/boot/vmlinuz-* \
    -append 'root=/dev/nvme0n1 rootwait rw console=ttyAMA0 nokaslr mitigations=off quiet' \
    -drive "file=$nodes/$1/root.img,format=raw,if=none,id=root,cache=unsafe" -device nvme,drive=root,serial=root
}

arm64_is_running() { vm_is_running "$@"; }
arm64_stop() { vm_stop "$@"; }
arm64_exec() { vm_exec "$@"; }
