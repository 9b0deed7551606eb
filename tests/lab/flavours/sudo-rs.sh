# shellcheck shell=bash disable=SC2034
# The Rust sudo in place of the original, as on Ubuntu 25.10 and later.

packages=(sudo-rs/trixie)

set_up() { ln -sf sudo-rs "$1/usr/bin/sudo"; }
