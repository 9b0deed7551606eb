// The script that a probe runs to try the network, and the reading of what it prints.
import { isIPv6 } from "node:net";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { GREETING, PORT } from "./probes";

export interface Targets {
  /** The addresses of other probes. */
  peers: string[];
  services: string[];
  /** A name that the cluster's DNS has. */
  clusterName?: string;
  outsideName?: string;
  upstreams: string[];
}

export type DnsAnswer = "address" | "no-such-name" | "error" | "silence";

export interface Traffic {
  mtu: number;
  /** By address. `largest` is the largest packet that got through, and is absent where a connection failed. */
  peers: Record<string, { largest?: number }>;
  services: Record<string, boolean>;
  /** By the nameserver that was asked. */
  cluster: Record<string, DnsAnswer>;
  outside: Record<string, DnsAnswer>;
  upstream: Record<string, DnsAnswer>;
}

// Where ICMP is filtered, a download that needs full-size packets says as much as ping, but for the size.
const FUNCTIONS = sh`mtu=$(cat /sys/class/net/eth0/mtu)
fetch() { timeout 4 wget -q -O - "$1" 2>/dev/null; }
greets() { [ "$(fetch "$1")" = ${GREETING} ]; }
passes() { ping -c 1 -W 2 -s $(($2 - $3)) "$1" >/dev/null 2>&1; }
peer() {
  greets "$2" || greets "$2" || { echo peer "$1"; return; }
  if passes "$1" "$mtu" "$3" || passes "$1" "$mtu" "$3"; then echo peer "$1" "$mtu"; return; fi
  largest=$(for size in 100 576 1200 1250 1300 1350 1400 1450 4000; do
    [ "$size" -lt "$mtu" ] && passes "$1" "$size" "$3" && echo "$size" &
  done | sort -n | tail -n 1)
  if [ -z "$largest" ] && fetch "$2large" >/dev/null; then largest=$mtu; fi
  echo peer "$1" "\${largest:-0}"
}
service() {
  for try in 1 2 3; do greets "$2" && { echo service "$1" yes; return; }; sleep 1; done
  echo service "$1"
}
ask() {
  for try in 1 2; do
    case $(timeout 4 nslookup "$2" "$3" 2>&1) in
    *Name:*) echo "$1" "$3" address; return ;;
    *NXDOMAIN* | *'No answer'*) answer=no-such-name; break ;;
    *SERVFAIL* | *REFUSED*) answer=error ;;
    *) answer=silence ;;
    esac
  done
  echo "$1" "$3" "$answer"
}
resolvers=$(awk '$1 == "nameserver" { print $2 }' /etc/resolv.conf)`;

const urlOf = (address: string): string => `http://${isIPv6(address) ? `[${address}]` : address}:${PORT}/`;

export function trafficScript({ peers, services, clusterName, outsideName, upstreams }: Targets): Script {
  const askAll = (kind: string, name: string): Script =>
    sh`for server in $resolvers; do ask ${kind} ${`${name}.`} "$server" & done`;
  return lines(
    FUNCTIONS,
    sh`echo mtu "$mtu"`,
    ...peers.map((address) => sh`peer ${address} ${urlOf(address)} ${isIPv6(address) ? 48 : 28} &`),
    ...services.map((address) => sh`service ${address} ${urlOf(address)} &`),
    clusterName !== undefined && askAll("cluster", clusterName),
    outsideName !== undefined && askAll("outside", outsideName),
    ...(outsideName ? upstreams.map((server) => sh`ask upstream ${`${outsideName}.`} ${server} &`) : []),
    sh`wait`,
  );
}

export function parseTraffic(output: string): Traffic {
  const traffic: Traffic = { mtu: 0, peers: {}, services: {}, cluster: {}, outside: {}, upstream: {} };
  for (const [kind, subject = "", value] of output.split("\n").map((line) => line.trim().split(" "))) {
    if (kind === "mtu") traffic.mtu = Number(subject);
    if (kind === "peer") traffic.peers[subject] = value ? { largest: Number(value) } : {};
    if (kind === "service") traffic.services[subject] = value === "yes";
    if (kind === "cluster" || kind === "outside" || kind === "upstream") traffic[kind][subject] = value as DnsAnswer;
  }
  return traffic;
}

/** A connection stays half open for a minute when its first packet has arrived and the answer is lost. */
// Not every busybox has -W, without which long addresses are cut.
export const HALF_OPEN = ["sh", "-c", "netstat -tnW 2>/dev/null || netstat -tn"];

/** The addresses that `HALF_OPEN` shows as having reached the probe. */
export function parseHalfOpen(output: string): string[] {
  return [...output.matchAll(/ (?:::ffff:)?(\S+):\d+ +SYN_RECV/g)].map(([, address = ""]) => address);
}
