// The `proxmox` section, and the nodes that follow from it. Apart from `proxmox.ts`, because pools hold node settings.
import ipaddr from "ipaddr.js";
import type * as z from "zod";
import { overlap } from "../addresses";
import type { ClusterSettings } from "../schema";
import type { Later } from "../values";
import {
  bool,
  integer,
  isMap,
  later,
  line,
  listOf,
  mapOf,
  matching,
  option,
  optionalSection,
  section,
  text,
} from "../values";
import type { NodeEntry } from "./node";
import { memberSettings, nodeName } from "./node";
import type { Placement } from "./proxmox";
import { DHCP, guestId, hypervisorName, isInterfaceAddress, machineSettings, machineType } from "./proxmox";
import { destination, ssh } from "./ssh";

export interface AddressRange {
  size: bigint;
  /** With its prefix length. */
  at(index: number): string;
}

const bytesOf = (address: string): Buffer => Buffer.from(ipaddr.parse(address).toByteArray());
const numberOf = (address: string): bigint => BigInt(`0x${bytesOf(address).toString("hex")}`);

/** Reads a pool's addresses, written as `first-last/prefix`. */
export function parseRange(range: string): AddressRange | undefined {
  const [, first = "", last = "", prefix = ""] = /^(\S+?)\s*-\s*(\S+)(\/\d+)$/.exec(range) ?? [];
  if (![first, last].every((end) => isInterfaceAddress(end + prefix)) || !overlap(first + prefix, last))
    return undefined;
  const start = numberOf(first);
  const size = numberOf(last) - start + 1n;
  const at = (index: number): string => {
    const digits = (start + BigInt(index)).toString(16).padStart(bytesOf(first).length * 2, "0");
    return ipaddr.fromByteArray([...Buffer.from(digits, "hex")]).toString() + prefix;
  };
  return size > 0n ? { size, at } : undefined;
}

const hypervisor = section({
  host: option(destination, "free", "The hypervisor's SSH destination."),
  ssh: option(ssh, "free", "Overrides `proxmox.ssh`."),
});

const addresses = text
  .transform((value) => value.trim().toLowerCase())
  .refine(
    (value) => value === DHCP || parseRange(value),
    "must be dhcp, or a range within one network such as 192.0.2.20-192.0.2.29/24",
  );

const pool = section({
  count: option(
    integer(0, 1000),
    "free",
    "The number of nodes, named `<pool>-1`, `<pool>-2` and so on. A lower count removes the last ones.",
  ),
  ...memberSettings,
  proxmox: option(
    section({
      create: option(machineType, "refused", "The kind of machine to create: `container` or `vm`."),
      hypervisors: option(
        listOf(hypervisorName).refine((names) => names.length > 0, "must name at least one Proxmox node"),
        "free",
        "The Proxmox nodes that new machines are placed on, in rotation.",
      ),
      firstId: option(guestId, "refused", "The first machine's id. The other machines get the ids that follow it."),
      addresses: option(
        addresses,
        "refused",
        "The machines' addresses: a range such as `192.0.2.20-192.0.2.29/24`, or `dhcp`.",
      ),
      ...machineSettings,
    }),
    "free",
    "The settings of the pool's machines.",
  ),
});

const endpoint = text
  .transform((value) => (value.includes("://") ? value : `https://${value}${/:\d+\/?$/.test(value) ? "" : ":8006"}`))
  .transform((value) => value.replace(/(\/api2\/json)?\/?$/, "/"))
  .refine((value) => URL.parse(value)?.protocol === "https:", "must be a URL such as https://pve1.example.com:8006");

// The message does not repeat the value, which is a secret.
const apiToken = line.refine(
  (value) => /^[^\s!]+@[^\s!]+![^\s=]+=\S+$/.test(value),
  "must have the form user@realm!name=secret",
);

const proxmox = section({
  hypervisors: option(
    mapOf(hypervisorName, hypervisor).default({}),
    "free",
    "The Proxmox hosts that run your containers, or that they may migrate to, by Proxmox node name.",
  ),
  ssh: option(ssh, "free", "The SSH login for hypervisors. It does not inherit from the nodes' `ssh`."),
  endpoint: option(later(endpoint).optional(), "free", "The URL of the Proxmox API. It is needed to create machines."),
  insecure: option(bool.default(false), "free", "Skips verification of the API's TLS certificate."),
  apiToken: option(
    later(apiToken).optional(),
    "free",
    "The API token, as `user@realm!name=secret`. Set it as a secret.",
  ),
  username: option(
    matching(/^\S+@\S+$/, "a user with a realm, such as root@pam").default("root@pam"),
    "free",
    "The user that logs in with `password`.",
  ),
  password: option(later(line).optional(), "free", "The API password, instead of `apiToken`. Set it as a secret."),
  defaults: option(
    optionalSection(machineSettings),
    "free",
    "Default settings for every machine that the stack creates.",
  ),
  pools: option(
    mapOf(nodeName, pool).default({}),
    "free",
    "Groups of identical nodes whose machines the stack creates.",
  ),
  replace: option(nodeName.optional(), "free", "The name of one node whose machine may be deleted and created again."),
});

export const proxmoxSections = { proxmox: option(proxmox.optional(), "free", "Proxmox VE containers and VMs.") };

export type ProxmoxConfig = z.output<typeof proxmox>;
export type Pool = z.output<typeof pool>;

/** Maps merge at any depth. All else in `over` replaces. */
export function mergeDeep<T extends object>(under: T, over: object): T {
  const merged = { ...under } as Record<string, unknown>;
  for (const [key, value] of Object.entries(over)) {
    const earlier = merged[key];
    merged[key] = isMap(earlier) && isMap(value) ? mergeDeep(earlier, value) : (value ?? earlier);
  }
  return merged as T;
}

export const memberName = (pool: string, index: number): string => `${pool}-${index + 1}`;

function membersOf(name: string, { count, proxmox, ...settings }: Pool): [string, NodeEntry][] {
  const { hypervisors, firstId, addresses, ...machine } = proxmox;
  const range = parseRange(addresses);
  return Array.from({ length: count }, (_, index) => {
    const hypervisor = hypervisors[index % hypervisors.length] ?? "";
    const address = range && index < range.size ? range.at(index) : DHCP;
    const placement = { ...machine, pool: name, hypervisor, id: firstId + index, address };
    return [memberName(name, index), { ...settings, proxmox: placement }];
  });
}

/** A machine that DHCP serves goes by its name until it exists and Proxmox reports its address. */
function hostOf(name: string, { address = DHCP }: Placement): Later<string> {
  const bare = (value: string): string => value.replace(/\/\d+$/, "");
  if (typeof address !== "string") return address.apply(bare);
  return address === DHCP ? name : bare(address);
}

/** Fills in `host` and the SSH user of a machine that is to be created. */
export function withMachine<Entry extends Pick<NodeEntry, "host" | "ssh" | "proxmox">>(
  name: string,
  entry: Entry,
  settings: ClusterSettings,
): Entry {
  if (!entry.proxmox?.create) return entry;
  const placement = mergeDeep((settings.proxmox?.defaults ?? {}) as Placement, entry.proxmox);
  // Proxmox gives a container's keys to root, and a VM's to whom we name.
  const user = entry.ssh.user ?? (placement.create === "container" ? "root" : (settings.ssh.user ?? "k3s"));
  return { ...entry, host: entry.host ?? hostOf(name, placement), ssh: { ...entry.ssh, user }, proxmox: placement };
}

/** The listed nodes and those of the pools. */
export function withPoolMembers(settings: ClusterSettings): Record<string, NodeEntry> {
  const members = Object.entries(settings.proxmox?.pools ?? {}).flatMap(([name, given]) => membersOf(name, given));
  return { ...Object.fromEntries(members), ...settings.nodes };
}
