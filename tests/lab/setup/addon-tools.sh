# shellcheck shell=bash
# Helm packs the charts that journeys install, and CoreDNS runs the Corefiles that we generate.

ensure_addon_tools() {
  build_once helm 3.19 from_conda_forge helm kubernetes-helm=3.19
  build_once coredns 1.8.4 from_conda_forge coredns coredns=1.8.4
}
