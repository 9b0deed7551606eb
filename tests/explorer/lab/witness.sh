#!/bin/sh
# Runs on a node, around each start of k3s. It records what the invariants cannot see afterwards, and makes k3s crash.
set -eu

case $1 in
starting)
  for file in /etc/rancher/k3s/config.yaml /etc/rancher/k3s/config.yaml.d/*.yaml; do
    if [ -f "$file" ]; then echo --- && cat "$file" && echo; fi
  done >/run/explorer-flags
  [ -e /var/tmp/explorer-crash ] || exit 0
  launch=$(cat /usr/local/bin/k3s /run/explorer-flags | cksum)
  [ -s /var/tmp/explorer-crash ] || echo "$launch" >/var/tmp/explorer-crash
  [ "$launch" != "$(cat /var/tmp/explorer-crash)" ] || { echo "Error: k3s crashed at its start" && exit 1; }
  ;;
*) echo "$(date +%s%3N) $1" >>/var/tmp/explorer-outages ;;
esac
