# shellcheck shell=bash disable=SC2034
# Boots as Alpine does: BusyBox's init starts OpenRC. There is no journal and no machine id.

packages=(busybox openrc)
lxc_settings=("lxc.signal.halt = SIGUSR2")

set_up() {
  local root=$1
  programs_of "$root" systemd systemd-sysv | xargs rm -f
  boot_with_openrc "$root"
  # LXC has mounted the cgroups. In any of its real modes, OpenRC would add hierarchies to the host's kernel.
  echo 'rc_cgroup_mode=none' >>"$root/etc/rc.conf"
}

boot_with_openrc() {
  local root=$1 program
  for program in init reboot poweroff; do ln -s /bin/busybox "$root/usr/sbin/$program"; done
  rm "$root/etc/machine-id"
  cat >"$root/etc/inittab" <<END
::sysinit:/sbin/openrc sysinit
::wait:/sbin/openrc default
::shutdown:/sbin/openrc shutdown
END

  # Debian leaves out most of OpenRC's own services, in favour of scripts that need its other tools.
  find "$root/etc/init.d" "$root/etc/runlevels" ! -type d ! -path '*/init.d/cgroups' -delete
  mkdir -p "$root"/etc/{conf.d,runlevels/{default,shutdown}}
  write_script "$root/etc/init.d/sshd" <<'END'
#!/sbin/openrc-run
supervisor=supervise-daemon
command=/usr/sbin/sshd
command_args="-D -E /var/log/sshd.log"
start_pre() { checkpath -d -m 755 /run/sshd; }
END
  write_script "$root/etc/init.d/sysctl" <<'END'
#!/sbin/openrc-run
start() { for file in /etc/sysctl.d/*.conf; do sysctl -q -p "$file" || :; done; }
END
  ln -s /etc/init.d/sshd "$root/etc/runlevels/default/sshd"
  write_script "$root/usr/lib/lab/has-booted" <<'END'
#!/bin/sh
grep -q ':0016 0*:0000 0A' /proc/net/tcp
END
}
