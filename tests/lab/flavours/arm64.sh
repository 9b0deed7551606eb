# shellcheck shell=bash disable=SC2034,SC2154
# Not a container, but an emulated arm64 machine with Debian 13's kernel and tools, swap, and no package manager.
# It boots with OpenRC, which takes a fraction of systemd's time there. It goes with no other flavour.

# shellcheck source=/dev/null
. "$flavours/openrc.sh"
packages=()

# set_up ROOT ADDRESS
set_up() {
  configure_packages "$1"
  boot_with_openrc "$1"
  start_own_kernel "$1" "$2"
}

# What the packages' own scripts would have done.
configure_packages() {
  local root=$1 name
  mkdir -p "$root"/{mnt,opt,srv,usr/local/bin,var/log}
  rm -r "$root/var/run" && ln -s /run "$root/var/run"
  cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
  cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
  printf '%s\n' 'sshd:*:100:65534::/run/sshd:/usr/sbin/nologin' 'ops:*:1000:100::/home/ops:/bin/bash' >>"$root/etc/passwd"
  cp "$root/usr/share/openssh/sshd_config" "$root/etc/ssh"
  for name in auth account password session session-noninteractive; do
    echo "${name%-*} required pam_unix.so" >"$root/etc/pam.d/common-$name"
  done
  ln -s mawk "$root/usr/bin/awk"
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "$root/usr/sbin/$name"; done
}

# What LXC does for a container. The cgroups are left to OpenRC, in no runlevel.
start_own_kernel() {
  local root=$1 address=$2
  echo '/swapfile none swap sw 0 0' >"$root/etc/fstab"
  write_script "$root/usr/lib/lab/start-machine" <<END
#!/bin/sh
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t tmpfs -o mode=755 run /run
mkdir /dev/pts && mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
busybox hostname -F /etc/hostname
modprobe virtio_net
ip link set lo up
ip link set eth0 up
ip address add $address dev eth0
ip route add default via $gateway
[ -e /swapfile ] || { fallocate -l 16M /swapfile && chmod 600 /swapfile && mkswap /swapfile; }
swapon -a
END
  write_script "$root/etc/init.d/modules" <<'END'
#!/sbin/openrc-run
depend() { before sysctl; }
start() { grep -hs '^[a-z]' /etc/modules-load.d/*.conf | xargs -r modprobe -a; }
END
  sed -i '1i ::sysinit:/usr/lib/lab/start-machine' "$root/etc/inittab"
  echo '::respawn:/usr/sbin/qemu-ga --statedir /run --path /dev/vport*p1' >>"$root/etc/inittab"
}
