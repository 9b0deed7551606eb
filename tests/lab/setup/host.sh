# shellcheck shell=bash
# Programs that the lab and the checks need on this machine.

can_run_lab() { [[ $OSTYPE == linux* ]] && ((EUID == 0)); }

# ensure_programs PROGRAM:PACKAGE...: installs the Debian package of each program that is missing.
ensure_programs() {
  local pair missing=()
  for pair; do has "${pair%:*}" || missing+=("${pair#*:}"); done
  ((${#missing[@]} > 0)) || return 0
  { has apt-get && ((EUID == 0)); } || die "install these packages (Debian's names) and try again: ${missing[*]}"
  mkdir -p "$cache/logs"
  with_progress packages install_packages "${missing[@]}"
}

install_packages() {
  # One broken third-party source fails the update, and need not fail the installation.
  apt-get update || true
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

ensure_lab_programs() {
  ensure_programs lxc-start:lxc mmdebstrap:mmdebstrap apt-ftparchive:apt-utils busybox:busybox-static \
    ip:iproute2 ssh:openssh-client curl:curl zstd:zstd
  # Ubuntu does not trust Debian's archive by itself.
  [[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]] || with_progress packages install_packages debian-archive-keyring
}

ensure_go() {
  has go || build_once go 1.26 from_conda_forge go go-nocgo=1.26
}

ensure_kubectl() {
  build_once kubectl 1.34.3 from_conda_forge kubectl kubernetes-client=1.34.3
}
