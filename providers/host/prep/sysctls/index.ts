import { isIPv6 } from "node:net";
import * as z from "zod";
import type { Sysctls } from "../../../../config/sysctls";
import { DISABLE_IPV6, FLOORS, FORWARDING, isHostWide, KUBELET_SYSCTLS, onlyKeys } from "../../../../config/sysctls";
import { Failure, note } from "../../../common/report";
import type { Item } from "../../../ledger/kind";
import { ledgerOf } from "../../../ledger/ledger";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import { target } from "../../../ssh/target";
import { bootAssignments, SYSCTL_FILES_SCRIPT } from "./boot";
import { exactSysctlKind, floorSysctlKind, pathOf, readSysctls } from "./live";
import { planSysctls, sysctlFiles } from "./plan";

/** Floors and exact values, live and in the files `00-<name>.conf` and `99-<name>.conf` of /etc/sysctl.d. */
export async function sysctlItems(
  machine: Machine,
  sysctls: Sysctls,
  name: string,
  keptAsTheyAre: string[] | Promise<string[]> = [],
): Promise<Item[]> {
  // A 32-bit kernel refuses more than 32768 process ids.
  const narrow = /^(armv[67]|i.86)/.test(machine.facts.architecture);
  const wanted = onlyKeys(
    sysctls,
    (key) => !(narrow && key === "kernel.pid_max" && sysctls.floors[key] === FLOORS[key]),
  );
  const [live, files, ledger, offLimits] = await Promise.all([
    readSysctls(machine, Object.keys({ ...wanted.floors, ...wanted.exact })),
    machine.run("reading sysctl.d", SYSCTL_FILES_SCRIPT),
    ledgerOf(machine),
    keptAsTheyAre,
  ]);
  const changed = [...ledger.saved(floorSysctlKind), ...ledger.saved(exactSysctlKind)];
  const found = {
    live: new Map(
      [...live].map(([key, { value, writable }]) => [key, { value, writable: writable && !offLimits.includes(key) }]),
    ),
    atBoot: bootAssignments(files, Object.values(sysctlFiles(name))),
    originals: new Map(changed.map(([key, { before }]) => [key, before])),
    inContainer: machine.facts.container !== undefined,
  };
  const { items, notes } = planSysctls(wanted, found, name);
  for (const text of notes) note(machine.name, text);
  return items;
}

const RTF_ADDRCONF = 0x40000;

/** The `accept_ra` keys of the interfaces that have a route from a router advertisement, given /proc/net/ipv6_route. */
export function advertisedOn(routes: string): string[] {
  const keys = routes.split("\n").flatMap((route) => {
    const [flags = "", device = ""] = route.trim().split(/\s+/).slice(8);
    return Number.parseInt(flags, 16) & RTF_ADDRCONF ? `net.ipv6.conf.${device.replaceAll(".", "/")}.accept_ra` : [];
  });
  return [...new Set(keys)];
}

/** Forwarding makes the kernel drop advertised routes, except where `accept_ra` is 2. */
async function keepingAdvertisedRoutes(machine: Machine): Promise<Record<string, string>> {
  const keys = advertisedOn(await machine.run("reading IPv6 routes", sh`cat /proc/net/ipv6_route 2>/dev/null || :`));
  const [live, ledger] = await Promise.all([readSysctls(machine, keys), ledgerOf(machine)]);
  const earlier = [...ledger.saved(exactSysctlKind)].filter(
    ([key, { before, written }]) => key.endsWith(".accept_ra") && before === "1" && written.includes("2"),
  );
  const needed = [...keys.filter((key) => live.get(key)?.value === "1"), ...earlier.map(([key]) => key)];
  return Object.fromEntries(needed.sort().map((key) => [key, "2"]));
}

/** The keys that a privileged container would change on its host. The kubelet sets its own whatever we do. */
async function keysOfTheHost(machine: Machine, keys: string[]): Promise<string[]> {
  if (!machine.facts.container) return [];
  const hostWide = keys.filter((key) => isHostWide(key) && !(key in KUBELET_SYSCTLS));
  // The kernel's files have no size. One that has was mounted over the key, and is the container's own.
  const look = sh`for path in ${hostWide.map(pathOf)}; do [ -s "$path" ] || echo "$path"; done`;
  const paths = (await machine.run("looking at host-wide sysctls", look)).split("\n");
  return hostWide.filter((key) => paths.includes(pathOf(key)));
}

const values = z.record(z.string(), z.string());
export const sysctlsInputs = z.object({ node: target, floors: values, exact: values });

export type SysctlsInputs = z.output<typeof sysctlsInputs>;

export async function wantedSysctls(machine: Machine, { floors, exact }: SysctlsInputs): Promise<Item[]> {
  const { arrivedAt } = machine.connection;
  if (isIPv6(arrivedAt) && (exact[DISABLE_IPV6] ?? "0") !== "0") {
    throw new Failure(
      `${machine.name}: SSH arrives over IPv6, at ${arrivedAt}, so IPv6 cannot be switched off. Connect over IPv4.`,
    );
  }
  const first = exact[FORWARDING[6]] === "1" && (await keepingAdvertisedRoutes(machine));
  const offLimits = keysOfTheHost(machine, Object.keys({ ...floors, ...exact }));
  return sysctlItems(machine, { floors, exact: { ...first, ...exact } }, "k3s-pulumi", offLimits);
}
