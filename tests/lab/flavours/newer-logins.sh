# shellcheck shell=bash disable=SC2034
# Debian 13's ways in: an sshd that penalises failed logins, and its sudo. With sudo-rs in it, that flavour shares the layer.

packages=(openssh-server/trixie sudo/trixie sudo-rs/trixie)
