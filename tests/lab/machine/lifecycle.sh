# shellcheck shell=bash
# A whole lab: bringing it up and taking it down.

readonly most_nodes_of_a_role=250 booted_together=10

lab_up() {
  local servers=1 agents=1 spare=0 vms=0 kind=stand-in small_disks=false choice choices=()
  while (($# > 0)); do
    case $1 in
    --servers) servers=$(node_count "$@") && shift ;;
    --agents) agents=$(node_count "$@") && shift ;;
    --spare) spare=$(node_count "$@") && shift ;;
    --k3s) kind=$(k3s_kind "$@") && shift ;;
    --flavour) choices+=("${2:-}") && shift ;;
    --vm) vms=1 ;;
    --small-disks) small_disks=true ;;
    *) die "unknown option '$1'. See: scripts/lab help" ;;
    esac || exit
    shift
  done
  local listed unlisted
  mapfile -t listed < <(seq -f server%g "$servers" && seq -f agent%g "$agents")
  mapfile -t unlisted < <(seq -f spare%g "$spare" && seq -f vm%g "$vms")
  ((${#listed[@]} + ${#unlisted[@]} > 0)) || die "a lab needs at least one node"
  for choice in "${choices[@]}"; do check_flavour "$choice" "${listed[@]}" "${unlisted[@]}"; done
  local has_arm64=false
  if [[ ${choices[*]} == *=arm64* ]]; then has_arm64=true; fi
  if $has_arm64 && [[ $kind != instant ]]; then die "the flavour arm64 needs --k3s instant"; fi

  set_up_lab "$kind"
  for choice in "${choices[@]}"; do ensure_flavour "${choice#*=}"; done
  if ((vms > 0)); then set_up_vm; fi
  if $has_arm64; then set_up_arm64; fi
  lab_down
  umask 022
  mkdir -m 700 "$state"
  mkdir "$nodes" "$state/flavours"
  for choice in "${choices[@]}"; do echo "${choice#*=}" >"$state/flavours/${choice%=*}"; done
  if $small_disks; then touch "$state/small-disks"; fi
  link_k3s "$kind" "$state/k3s"
  create_network
  start_mirror
  if $has_arm64; then mirror_releases "$arm64_releases/." "$state/mirror/k3s"; fi
  create_operator

  local node started=() complaint="the lab did not come up. What did start is left to look at, until: scripts/lab down"
  in_background create_stack "$kind" "${listed[@]}"
  for node in "${listed[@]}" "${unlisted[@]}"; do
    in_background boot_new_node "$node"
    if ((${#started[@]} == booted_together)); then wait_for_all || die "$complaint"; fi
  done
  wait_for_all || die "$complaint"
  say "The lab is up, with the $kind kind of k3s on its mirror: ${listed[*]} ${unlisted[*]}"
}

boot_new_node() {
  create_node "$1"
  start_node "$1"
}

node_count() {
  [[ ${2:-} =~ ^(0|[1-9][0-9]{0,2})$ && $2 -le $most_nodes_of_a_role ]] ||
    die "$1 takes a number from 0 to $most_nodes_of_a_role, not '${2:-}'"
  echo "$2"
}

k3s_kind() {
  [[ ${2:-} =~ ^(stand-in|instant|release)$ ]] || die "$1 takes stand-in, instant or release, not '${2:-}'"
  echo "$2"
}

lab_down() {
  local folder started=()
  if [[ -e $namespace_file ]]; then
    for folder in "$nodes"/*/; do
      if [[ -d $folder ]]; then in_background stop_node "$(basename "$folder")"; fi
    done
    wait_for_all || say "Some nodes did not stop by themselves."
  fi
  remove_network
  wait_until 30 "processes of the lab will not end; see the cgroups named $cgroup" remove_cgroups
  if [[ -L $state/stack-file ]]; then rm -f "$(readlink "$state/stack-file")"; fi
  for folder in "$nodes"/*/; do unmount_node "$folder"; done
  rm -rf --one-file-system "$state"
}

require_lab() { [[ -e $namespace_file && -d $nodes ]] || die "no lab is running. Start one with: scripts/lab up"; }

# wait_until SECONDS COMPLAINT COMMAND...
wait_until() {
  local deadline=$((SECONDS + $1)) complaint=$2
  shift 2
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "$complaint"
    sleep 0.2
  done
}
