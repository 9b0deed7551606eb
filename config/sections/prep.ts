import * as z from "zod";
import { cidr } from "../addresses";
import { fileMode } from "../flags";
import { absolutePath, bool, choice, later, line, listOf, dottedMapOf } from "../values";
import { matching, option, optionalSection, section, text } from "../values";
import { mount } from "./mounts";
import { timeServers, timezone } from "./time";

const SEGMENT = "[\\w@:+-]+";
const dotted = new RegExp(`^${SEGMENT}(?:\\.${SEGMENT}(?:/${SEGMENT})*)+$`);

/** As in sysctl.d, a key may use slashes, and the two separators then change places. */
export function dottedKey(key: string): string {
  return /^[^.]*\//.test(key) ? key.replace(/[./]/g, (separator) => (separator === "." ? "/" : ".")) : key;
}

const sysctlKey = z.string().refine((key) => dotted.test(dottedKey(key)), "is not a sysctl key such as vm.swappiness");

const file = section({
  path: option(absolutePath, "free", "The file's path on the node. The file is owned by root."),
  content: option(later(text).optional(), "free", "The file's content."),
  source: option(
    line.optional(),
    "free",
    "A file on your machine to copy, instead of `content`. It may be up to 1 MiB.",
  ),
  mode: option(
    fileMode.optional(),
    "free",
    'The mode, in octal and in quotes. The default is "0644", or "0600" for a secret.',
  ),
  secret: option(
    bool.default(false),
    "free",
    "Treats the file as a secret, so that even its hash is encrypted in the state.",
  ),
  restarts: option(bool.default(false), "free", "Restarts k3s when the file changes."),
}).refine(
  (given) => given.content === undefined || given.source === undefined,
  "has both content and source; remove one",
);

const service = matching(/^\w[\w:.@\\-]*$/, "a systemd unit such as iscsid")
  .refine(
    (name) => !/^k3s(-agent)?(\.service)?$/.test(name),
    "is started by k3s-pulumi itself; remove it from the list",
  )
  .transform((name) => (/\.(service|socket|timer|path|mount|automount|target)$/.test(name) ? name : `${name}.service`));

export const prep = optionalSection({
  sysctlMin: option(
    dottedMapOf(sysctlKey, matching(/^\s*\d+(\s+\d+)*\s*$/, "a whole number, or several separated by spaces")).default(
      {},
    ),
    "free",
    "Minimum sysctl values, which override the built-in minimums. A key is raised only if it is lower. 0 disables a minimum.",
  ),
  sysctl: option(
    dottedMapOf(
      sysctlKey,
      z.union([z.boolean().transform((on) => (on ? "1" : "0")), matching(/^[^\r\n]*$/, "a single line of text")]),
    ).default({}),
    "free",
    "Exact sysctl values. They take precedence over minimums.",
  ),
  disableIpv6: option(bool.optional(), "free", "Disables IPv6 on every interface."),
  swap: option(
    choice(["disable", "keep"], { false: "disable", off: "disable", true: "keep", on: "keep" }).optional(),
    "free",
    "`disable` (the default) turns swap off permanently. `keep` does not change it.",
  ),
  packages: option(
    listOf(matching(/^[a-z0-9](?:[\w.+-]*[\w+])?$/i, "a package name")).default([]),
    "free",
    "Packages to install, in addition to those that the kubelet needs.",
  ),
  modules: option(
    listOf(matching(/^\w[\w-]*$/, "the name of a kernel module")).default([]),
    "free",
    "Kernel modules to load, now and at every boot.",
  ),
  files: option(listOf(file).default([]), "free", "Files to write before k3s starts."),
  mounts: option(
    listOf(mount).default([]),
    "free",
    "Disks, NFS exports and directories to [mount](mounts.md) before k3s starts. Changing one that is mounted drains the node.",
  ),
  services: option(listOf(service).default([]), "free", "systemd units or OpenRC services to enable and start."),
  timezone: option(
    timezone.optional(),
    "free",
    "The time zone, such as `Europe/Paris`. By default, it is not changed.",
  ),
  ntp: option(timeServers.optional(), "free", "Time servers, which replace those of the machine's own time service."),
  iptables: option(
    choice(["legacy", "nft"], { nftables: "nft" }).optional(),
    "restarts",
    "Selects the machine's iptables backend. By default, it is not changed.",
  ),
  firewall: option(
    choice(["open", "keep"], { true: "open", false: "keep" }).optional(),
    "free",
    "`open` (the default) opens the cluster's ports in a running ufw or firewalld. `keep` does not change the rules.",
  ),
  firewallSources: option(
    listOf(cidr).optional(),
    "free",
    "The address ranges of the nodes. If set, all ports except the API's are opened only to these ranges.",
  ),
  reboot: option(
    choice(["unjoined", "auto", "never"], { true: "auto", false: "never" }).optional(),
    "free",
    "Which nodes to reboot when a change requires it. `unjoined` (the default) reboots only nodes that have not joined yet. " +
      "`auto` also drains and reboots the others in turn. `never` reboots none.",
  ),
});

export type PrepConfig = z.output<typeof prep>;
export type PrepFile = PrepConfig["files"][number];

function mergeSysctls(...layers: Record<string, string>[]): Record<string, string> {
  return Object.fromEntries(
    layers.flatMap(Object.entries<string>).map(([key, value]) => [dottedKey(key), value.trim()]),
  );
}

function mergeByPath<Entry extends { path: string }>(below: Entry[], over: Entry[]): Entry[] {
  return [...below.filter(({ path }) => !over.some((own) => own.path === path)), ...over];
}

/** A node's preparation: maps and lists add to what it inherits, and its own values, files and mounts win. */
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
    files: mergeByPath(cluster.files, node.files),
    mounts: mergeByPath(cluster.mounts, node.mounts),
  };
}
