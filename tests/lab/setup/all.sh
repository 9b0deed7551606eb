# shellcheck shell=bash
# Set-up as a whole. Every step returns at once when it has nothing to do.

. "$checkout/tests/lab/setup/cache.sh"
. "$checkout/tests/lab/setup/host.sh"
. "$checkout/tests/lab/setup/project.sh"
. "$checkout/tests/lab/setup/pulumi.sh"
. "$checkout/tests/lab/setup/image.sh"
. "$checkout/tests/lab/setup/layer.sh"
. "$checkout/tests/lab/setup/k3s.sh"
. "$checkout/tests/lab/setup/arm64.sh"
. "$checkout/tests/lab/setup/addon-tools.sh"
. "$checkout/tests/lab/setup/servers.sh"

# set_up_lab KIND...: everything that labs of these kinds of k3s need, the longest builds first and side by side.
set_up_lab() {
  local kind started=()
  # A mistake in the user's folder is reported before the builds, which can take half an hour.
  for kind; do
    if serves_own_releases "$kind"; then check_own_releases; fi
  done
  ensure_programs curl:curl
  if [[ $* != instant ]]; then in_background ensure_kubernetes_plugin; fi
  in_background ensure_pulumi
  in_background set_up_nodes "$@"
  in_background set_up_program
  wait_for_all
}

set_up_nodes() {
  local kind
  ensure_lab_programs
  ensure_container_image
  for kind; do
    if [[ $kind != instant ]]; then ensure_kubectl; fi
    if [[ $kind != instant ]]; then ensure_addon_tools; fi
    ensure_k3s "$kind"
  done
}

set_up_program() {
  ensure_node_modules
  compile_program
}

set_up_vm() {
  [[ $HOSTTYPE == x86_64 ]] || die "the lab's virtual machine needs an x86-64 host"
  ensure_programs qemu-system-x86_64:qemu-system-x86 mke2fs:e2fsprogs
  ensure_vm_image
}
