# shellcheck shell=bash disable=SC2030,SC2031
# What makes a container another sort of machine. Each file in tests/lab/flavours may set:
#   packages       an array of Debian packages, which are installed once into a cached layer
#   lxc_settings   an array of lines for the container's config
#   set_up ROOT    a function that changes the node's files before its first boot. It runs on this machine.
# A node can have several flavours, as in openrc+busybox. They are set up in that order.

readonly flavours=$checkout/tests/lab/flavours

# check_flavour NODE=FLAVOUR[+FLAVOUR...] NODE...
check_flavour() {
  local choice=$1 name
  shift
  [[ $choice =~ ^[a-z]+[0-9]+=[a-z0-9+-]+$ && $choice != vm* && " $* " == *" ${choice%=*} "* ]] ||
    die "--flavour takes one of the lab's containers and a flavour, as in agent1=openrc, not '$choice'"
  [[ $choice != *arm64* || $choice == *=arm64 ]] || die "the flavour arm64 goes with no other"
  for name in $(names_in "${choice#*=}"); do
    [[ -f $flavours/$name.sh ]] || die "there is no flavour '$name'. There are: $(basename -s .sh "$flavours"/*.sh | xargs)"
  done
}

names_in() { echo "${1//+/ }"; }

flavour_of() { if [[ -f $state/flavours/$1 ]]; then cat "$state/flavours/$1"; fi; }

# with_flavours FLAVOURS COMMAND...: runs the command once for each, with that one's file loaded.
with_flavours() {
  local name
  for name in $(names_in "$1"); do
    (
      packages=() lxc_settings=()
      # shellcheck disable=SC2317
      set_up() { :; }
      # shellcheck source=/dev/null
      . "$flavours/$name.sh"
      "${@:2}"
    )
  done
}

print_packages() { printf '%s\n' "${packages[@]}"; }
print_lxc_settings() { printf '%s\n' "${lxc_settings[@]}"; }

packages_of() { with_flavours "$1" print_packages | sort -u | xargs; }

ensure_flavour() {
  local names
  read -ra names < <(packages_of "$1")
  if ((${#names[@]} > 0)); then ensure_layer "${names[@]}"; fi
}

# The read-only folders below the node's own files, the topmost first.
layers_under() {
  local names
  read -ra names < <(packages_of "$(flavour_of "$1")")
  if ((${#names[@]} > 0)); then printf '%s:' "$(layer_of "${names[@]}")/root"; fi
  echo "$container_image/root"
}

# apply_flavour NODE FOLDER: FOLDER holds the node's own files.
apply_flavour() {
  local flavour merged=$nodes/$1/merged
  flavour=$(flavour_of "$1")
  [[ -n $flavour ]] || return 0
  with_flavours "$flavour" print_lxc_settings >>"$nodes/$1/config"
  mkdir "$merged" "$2.work"
  mount -t overlay -o "lowerdir=$(layers_under "$1"),upperdir=$2,workdir=$2.work" overlay "$merged"
  with_flavours "$flavour" set_up "$merged"
  umount "$merged"
}

# For a flavour that replaces the usual tools. `scripts/lab exec` still finds them, and an SSH login does not.
# shellcheck disable=SC2034
readonly keep_tools_for_the_lab=(
  "lxc.mount.entry = $container_image/root/usr/bin usr/lib/lab/bin none bind,ro,create=dir 0 0"
  "lxc.mount.entry = $container_image/root/usr/sbin usr/lib/lab/sbin none bind,ro,create=dir 0 0"
)

# programs_of ROOT PACKAGE...: prints the paths of their programs.
programs_of() { chroot "$1" dpkg-query --listfiles "${@:2}" | sed -En "s,^(/usr)?(/s?bin/.+),$1/usr\2,p"; }

# write_script PATH: an executable file, from standard input.
write_script() { install -D /dev/stdin "$1"; }
