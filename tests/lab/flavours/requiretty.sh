# shellcheck shell=bash
# sudo works only on a terminal, as hardening guides have it. Debian's own sudoers adds use_pty.

set_up() { echo 'Defaults requiretty' | install -m 440 /dev/stdin "$1/etc/sudoers.d/requiretty"; }
