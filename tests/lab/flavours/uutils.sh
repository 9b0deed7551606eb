# shellcheck shell=bash disable=SC2034,SC2154
# The Rust coreutils in place of GNU's, as on Ubuntu 25.10 and later.

packages=(rust-coreutils/trixie)
lxc_settings=("${keep_tools_for_the_lab[@]}")

set_up() {
  local root=$1 program
  for program in $(programs_of "$root" coreutils); do
    if [[ -L $root/usr/lib/cargo/bin/coreutils/${program##*/} || -e $root/usr/lib/cargo/bin/coreutils/${program##*/} ]]; then
      ln -sf "/usr/lib/cargo/bin/coreutils/${program##*/}" "$program"
    fi
  done
}
