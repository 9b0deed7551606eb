#!/bin/sh
# delay-link.sh MS FOLDER, in the lab's network: delays each direction between the operator and the nodes by MS.
# It is done in user space, because not every kernel has netem.
set -eu
[ -n "$(ip -oneline link show lab0)" ]
address=$(ip -oneline -4 address show lab0 | awk '{ print $4 }')

ip tuntap add near mode tap
ip tuntap add far mode tap
ip address delete "$address" dev lab0
ip link set lab0 address 02:00:00:00:00:02
ip link set near address 02:00:00:00:00:01 up
ip address add "$address" dev near
ip link set far master lab0 up

exec </dev/null >"$2.log" 2>&1
vde_switch --daemon --hub --tap near --sock "$2"
# shellcheck disable=SC2016
setsid --fork sh -c 'sleep infinity | wirefilter -v "$1:tap://far" -d "$0"' "$1" "$2"
