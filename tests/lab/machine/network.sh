# shellcheck shell=bash
# The lab's network: one bridge in a namespace of its own, with no uplink.

readonly namespace=k3s-pulumi-lab bridge=lab0 subnet=10.99 prefix_length=16
readonly gateway=$subnet.0.1 namespace_file=/run/netns/$namespace

create_network() {
  ip netns add "$namespace"
  # A bridge without a fixed address would change it as nodes come and go.
  ip -netns "$namespace" -batch - <<END
link set lo up
link add $bridge address 02:00:00:00:00:01 type bridge
address add $gateway/$prefix_length dev $bridge
link set $bridge up
END
  # With forwarding on and no route, a node that tries the internet is refused at once instead of timing out.
  in_network sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
}

in_network() { nsenter --net="$namespace_file" "$@"; }

# daemon LOG COMMAND...: holds on to nothing of the caller's, such as a pipe that it reads or a lock that it took.
daemon() (
  local log=$1 descriptor
  shift
  for descriptor in "/proc/$BASHPID/fd/"*; do
    descriptor=${descriptor##*/}
    if ((descriptor > 2 && descriptor < 255)); then exec {descriptor}>&-; fi
  done
  cd / && in_network setsid --fork "$@" </dev/null >>"$log" 2>&1
)

# Every process in the namespace was started by the lab or through it.
remove_network() {
  [[ -e $namespace_file ]] || return 0
  ip netns pids "$namespace" | xargs --no-run-if-empty kill -KILL 2>/dev/null || true
  ip netns delete "$namespace"
}

address_of() {
  local number=${1##*[a-z]}
  case $1 in
  server*) echo "$subnet.1.$number" ;;
  agent*) echo "$subnet.2.$number" ;;
  spare*) echo "$subnet.3.$number" ;;
  vm*) echo "$subnet.4.$number" ;;
  esac
}

# Follows from the address, so that neighbours' ARP entries stay right across a restart or a wipe.
hardware_address_of() {
  local bytes
  IFS=. read -ra bytes < <(address_of "$1")
  printf '02:00:%02x:%02x:%02x:%02x\n' "${bytes[@]}"
}
