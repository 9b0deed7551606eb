import * as z from "zod";
import { cidr } from "../addresses";
import { fileMode } from "../flags";
import { absolutePath, bool, choice, later, line, listOf, dottedMapOf } from "../values";
import { matching, option, optionalSection, section, text } from "../values";

const SEGMENT = "[\\w@:+-]+";
const dotted = new RegExp(`^${SEGMENT}(?:\\.${SEGMENT}(?:/${SEGMENT})*)+$`);

/** As in sysctl.d, a key may use slashes, and the two separators then change places. */
export function dottedKey(key: string): string {
  return /^[^.]*\//.test(key) ? key.replace(/[./]/g, (separator) => (separator === "." ? "/" : ".")) : key;
}

const sysctlKey = z.string().refine((key) => dotted.test(dottedKey(key)), "is not a sysctl key such as vm.swappiness");

const file = section({
  path: option(absolutePath, "free", "Where the file goes on the node. It is owned by root."),
  content: option(later(text).optional(), "free", "The file's text."),
  source: option(line.optional(), "free", "A file on the operator's machine, instead of `content`. At most 1 MiB."),
  mode: option(fileMode.optional(), "free", 'Octal, in quotes. Unset, it is "0644", or "0600" for a secret.'),
  secret: option(bool.default(false), "free", "Keeps even the file's hash encrypted in the state."),
  restarts: option(bool.default(false), "free", "Whether a change of the file restarts k3s."),
}).refine((given) => given.content === undefined || given.source === undefined, "takes content or source, not both");

const service = matching(/^\w[\w:.@\\-]*$/, "a systemd unit such as iscsid")
  .refine((name) => !/^k3s(-agent)?(\.service)?$/.test(name), "is started by k3s-pulumi itself")
  .transform((name) => (/\.(service|socket|timer|path|mount|automount|target)$/.test(name) ? name : `${name}.service`));

export const prep = optionalSection({
  sysctlMin: option(
    dottedMapOf(sysctlKey, matching(/^\s*\d+(\s+\d+)*\s*$/, "a whole number, or several with spaces between")).default(
      {},
    ),
    "free",
    "Floors, merged over the built-in ones. A key is raised only when it is lower. 0 switches a floor off.",
  ),
  sysctl: option(
    dottedMapOf(
      sysctlKey,
      z.union([z.boolean().transform((on) => (on ? "1" : "0")), matching(/^[^\r\n]*$/, "a single line of text")]),
    ).default({}),
    "free",
    "Exact values. They win over floors.",
  ),
  disableIpv6: option(bool.optional(), "free", "Switches IPv6 off on every interface."),
  swap: option(
    choice(["disable", "keep"], { false: "disable", off: "disable", true: "keep", on: "keep" }).optional(),
    "free",
    "`disable`, the default, turns swap off for good; `keep` leaves it alone.",
  ),
  packages: option(
    listOf(matching(/^[a-z0-9](?:[\w.+-]*[\w+])?$/i, "a package name")).default([]),
    "free",
    "Packages to install, besides the kubelet's support packages.",
  ),
  modules: option(
    listOf(matching(/^\w[\w-]*$/, "the name of a kernel module")).default([]),
    "free",
    "Kernel modules to load, now and at every boot.",
  ),
  files: option(listOf(file).default([]), "free", "Files that are in place before k3s starts."),
  services: option(listOf(service).default([]), "free", "systemd units to enable and start."),
  iptables: option(
    choice(["legacy", "nft"], { nftables: "nft" }).optional(),
    "restarts",
    "Selects the machine's iptables backend. Unset, it stays as it is.",
  ),
  firewall: option(
    choice(["open", "keep"], { true: "open", false: "keep" }).optional(),
    "free",
    "`open`, the default, opens what the cluster needs in a running ufw or firewalld; `keep` leaves the rules to you.",
  ),
  firewallSources: option(
    listOf(cidr).optional(),
    "free",
    "The ranges that hold the nodes. When set, every port but the API's is opened to these only.",
  ),
  reboot: option(
    choice(["unjoined", "auto", "never"], { true: "auto", false: "never" }).optional(),
    "free",
    "Which nodes are rebooted when a change needs it: `unjoined`, the default, only those not yet in the cluster; " +
      "`auto` the others too, drained and in turn; `never` none.",
  ),
});

export type PrepConfig = z.output<typeof prep>;
export type PrepFile = PrepConfig["files"][number];

function mergeSysctls(...layers: Record<string, string>[]): Record<string, string> {
  return Object.fromEntries(
    layers.flatMap(Object.entries<string>).map(([key, value]) => [dottedKey(key), value.trim()]),
  );
}

/** A node's preparation: maps and lists add to the cluster's, and the node's own values and files win. */
export function mergePrep(cluster: PrepConfig, node: PrepConfig): PrepConfig {
  const both = (list: "packages" | "modules" | "services"): string[] => [...new Set([...cluster[list], ...node[list]])];
  return {
    ...cluster,
    ...node,
    sysctlMin: mergeSysctls(cluster.sysctlMin, node.sysctlMin),
    sysctl: mergeSysctls(cluster.sysctl, node.sysctl),
    packages: both("packages"),
    modules: both("modules"),
    services: both("services"),
    files: [...cluster.files.filter(({ path }) => !node.files.some((own) => own.path === path)), ...node.files],
  };
}
