# shellcheck shell=bash
# Pulumi and its Kubernetes plugin: the machine's own, else the pinned releases, else built from the pinned Go modules.

readonly pulumi_version=3.277.0 kubernetes_plugin_version=4.34.2
readonly toolchain=$checkout/tests/lab/toolchain
readonly kubernetes_plugin=pulumi-resource-kubernetes

ensure_pulumi() {
  if builds_from_source pulumi; then
    build_once pulumi "$pulumi_version" build_pulumi
    build_once launcher "$(fingerprint "$toolchain"/pulumi/launcher/* "$toolchain/pulumi-resource-pulumi-nodejs")" build_launcher
  elif [[ $(type -P pulumi) == "$cache"/* ]] || ! has pulumi; then
    build_once pulumi-release "$pulumi_version" unpack "$(release_url pulumi)" "$cache/pulumi" --strip-components=1
  fi
}

ensure_kubernetes_plugin() {
  if builds_from_source "$kubernetes_plugin"; then
    build_once kubernetes-plugin "$(fingerprint "$toolchain"/kubernetes/{go.mod,main.go,ssa/*})" \
      go_build kubernetes . "$kubernetes_plugin"
  elif [[ $(type -P "$kubernetes_plugin") == "$cache"/* ]] || ! has "$kubernetes_plugin"; then
    build_once kubernetes-plugin-release "$kubernetes_plugin_version" \
      unpack "$(release_url "$kubernetes_plugin")" "$cache/pulumi" "$kubernetes_plugin"
  fi
}

# A program that was built once stays a built one, so that set-up looks for the internet only the first time.
builds_from_source() {
  if has "$1"; then
    [[ $(type -P "$1") == "$cache/bin/$1" ]]
  elif [[ -n ${K3S_LAB_BUILD_PULUMI:-} || -e $cache/bin/pulumi ]]; then
    return 0
  else
    curl --silent --fail --head --location --max-time 15 --output /dev/null "$(release_url "$1")" || return 0
    return 1
  fi
}

release_url() {
  local releases=https://github.com/pulumi go_arch=amd64 node_arch=x64
  if [[ $HOSTTYPE == aarch64 ]]; then go_arch=arm64 node_arch=arm64; fi
  if [[ $1 == pulumi ]]; then
    echo "$releases/pulumi/releases/download/v$pulumi_version/pulumi-v$pulumi_version-linux-$node_arch.tar.gz"
  else
    echo "$releases/pulumi-kubernetes/releases/download/v$kubernetes_plugin_version/$1-v$kubernetes_plugin_version-linux-$go_arch.tar.gz"
  fi
}

# unpack URL FOLDER TAR_ARGUMENT...
unpack() {
  mkdir -p "$2"
  curl --fail --location --retry 3 "$1" | tar --extract --gzip --directory "$2" "${@:3}"
}

build_pulumi() {
  go_build pulumi github.com/pulumi/pulumi/pkg/v3/cmd/pulumi pulumi \
    "-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v$pulumi_version"
}

build_launcher() {
  go_build pulumi ./launcher pulumi-language-nodejs
  install "$toolchain/pulumi-resource-pulumi-nodejs" "$cache/bin"
}

# go_build MODULE PACKAGE PROGRAM [LINKER_FLAGS]
# Each of these saves minutes: no debug information, a compiler that collects garbage less often,
# and no inlining in the Kubernetes plugin's generated SDK, which is huge and hardly runs.
go_build() {
  ensure_go
  CGO_ENABLED=0 GOGC=400 GOMEMLIMIT=4GiB go build -C "$toolchain/$1" -v \
    -gcflags=all=-dwarf=false -gcflags='github.com/pulumi/pulumi-kubernetes/sdk/...=-dwarf=false -l' \
    -ldflags "-s -w${4:+ $4}" -o "$cache/bin/$3" "$2"
}
