# shellcheck shell=bash
# As on Flatcar: all of /usr is read-only, /usr/local too.

set_up() {
  write_script "$1/usr/lib/lab/before-init/read-only-usr" <<'END'
#!/bin/sh -e
mount --rbind /usr /usr
mount -o remount,bind,ro /usr
END
}
