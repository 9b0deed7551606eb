#!/bin/sh
# rpm, dnf, yum, zypper, pacman or apk, by the name that it is called by. Each installed package is a file in $STATE/installed
# that lists what it needs, and $STATE/repository holds the same for those that can be installed.
set -eu
cd "$STATE"
call="${0##*/} $*"
echo "$call" >>calls
names=$(printf '%s\n' "$@" | grep -v -e '^-' -e '^install$' -e '^add$' -e '^del$' -e '^info$' || :)

add() {
  [ -e "repository/$1" ] || { echo "No match for argument: $1" >&2 && exit 1; }
  cp "repository/$1" installed/
  while read -r needed; do add "$needed"; done <"repository/$1"
}

case $call in
"rpm -qa"* | "pacman -Qq" | "apk info") ls installed ;;
"rpm -q "* | "pacman -T"* | "apk info -e"*) [ -e "installed/$names" ] ;;
"apk update") ;;
"apk del"*)
  # apk keeps what is in its world, and what that needs.
  for name in $names; do rm -f "world/$name"; done
  for package in installed/*; do
    if [ ! -e "world/${package##*/}" ] && ! (cd world && for kept in *; do cat "../installed/$kept"; done) | grep -qx "${package##*/}"; then
      rm "$package"
    fi
  done
  ;;
"rpm -e"* | "pacman -R"*)
  for package in installed/*; do
    if ! echo "$names" | grep -qx "${package##*/}" && grep -qxF "$names" "$package"; then
      echo "error: Failed dependencies" >&2 && exit 1
    fi
  done
  for name in $names; do rm "installed/$name"; done
  ;;
*)
  if [ -e lock ]; then cat lock >&2 && rm lock && exit 1; fi
  for name in $names; do [ -e "repository/$name" ] || add "$name"; done
  for name in $names; do add "$name" && touch "world/$name"; done
  ;;
esac
