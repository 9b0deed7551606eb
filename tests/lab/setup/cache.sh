# shellcheck shell=bash
# The cache outside the checkout that holds tools and images, and how things are built into it once.

export K3S_LAB_CACHE=${K3S_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/k3s-pulumi}
readonly cache=$K3S_LAB_CACHE
export PATH=${K3S_LAB_PLUGINS:+$K3S_LAB_PLUGINS:}$cache/node/bin:$cache/kubectl/bin:$PATH:$cache/pulumi:$cache/bin:$cache/go/bin:/usr/sbin:/sbin

# For tests, which start Pulumi hundreds of times, and give each lab a new home. Never for benchmarks.
cache_compiled_modules() { export NODE_COMPILE_CACHE=$cache/compiled-modules; }

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

has() { type -P "$1" >/dev/null; }

fingerprint() { cat "$@" | cksum | cut -d ' ' -f 1; }

# Adds the command to the caller's `started` array. Unlike a bare `&`, it still ends on Ctrl-C.
in_background() {
  (
    trap - INT QUIT
    "$@"
  ) &
  started+=($!)
}

# Waits for every command in `started`, and fails if any of them did.
wait_for_all() {
  local pid status=0
  for pid in "${started[@]}"; do wait "$pid" || status=1; done
  started=()
  return "$status"
}

is_built() { [[ -f $cache/built/$1 && $(<"$cache/built/$1") == "$2" ]]; }

# build_once NAME VERSION COMMAND...: runs the command unless this version is in the cache already.
build_once() {
  local name=$1 version=$2
  shift 2
  if is_built "$name" "$version"; then return; fi
  mkdir -p "$cache/built" "$cache/logs"
  (
    flock --nonblock 9 || { say "Waiting for another set-up of $name" && flock 9; }
    if is_built "$name" "$version"; then exit; fi
    rm -f "$cache/built/$name"
    with_progress "$name" "$@" 9>&-
    echo "$version" >"$cache/built/$name"
  ) 9>"$cache/built/$name.lock"
}

# with_progress NAME COMMAND...: keeps the command's output in a log, and shows its last line twice a minute.
with_progress() {
  local name=$1 log=$cache/logs/$1.log since=$SECONDS ticks=0 started=()
  shift
  say "Setting up $name"
  in_background "$@" >"$log" 2>&1
  while kill -0 "${started[0]}" 2>/dev/null; do
    sleep 0.5
    if ((++ticks % 60 == 0)); then say "  $name, $((SECONDS - since)) s: $(tail -n 1 "$log" | cut -c 1-90)"; fi
  done
  if ! wait_for_all; then
    tail -n 30 "$log" >&2
    die "could not set up $name. The whole log is in $log"
  fi
  say "  $name is ready after $((SECONDS - since)) s"
}

# from_conda_forge FOLDER PACKAGE: installs the package in a folder of the cache.
from_conda_forge() {
  has micromamba || die "$2 comes from conda-forge, which needs micromamba. Install it (https://mamba.readthedocs.io) and try again."
  rm -rf "${cache:?}/$1"
  micromamba create --yes --prefix "$cache/$1" --override-channels --channel conda-forge "$2"
}
