// The running kernel's sysctls.
import * as z from "zod";
import type { Kind } from "../../../ledger/kind";
import type { Machine } from "../../../ssh/machine";
import type { Script } from "../../../ssh/shell";
import { lines, sh } from "../../../ssh/shell";
import { holds, raised, tidy } from "./values";

export type LiveSysctls = Map<string, { value: string; writable: boolean }>;

const swapSeparators = (name: string): string => name.replace(/[./]/g, (separator) => (separator === "." ? "/" : "."));
export const pathOf = (key: string): string => `/proc/sys/${swapSeparators(key)}`;

/** Writing one of these makes the kernel write the same setting of every interface. */
const SPREADING = /^net\.(?:(ipv4)\.(?:ip_forward|conf\.all\.forwarding)|ipv6\.conf\.all\.(forwarding|disable_ipv6))$/;
const REDIRECTS = "net.ipv4.conf.all.accept_redirects";

function pathsTouchedBy(key: string): Script {
  const [spreads, ipv4, setting = "forwarding"] = SPREADING.exec(key) ?? [];
  if (!spreads) return sh`${pathOf(key)}`;
  return sh`${pathOf(key)} /proc/sys/net/${ipv4 ?? "ipv6"}/conf/*/${setting} ${ipv4 ? pathOf(REDIRECTS) : []}`;
}

function followersOf(key: string, live: LiveSysctls): [string, string][] {
  const [spreads, ipv4, setting = "forwarding"] = SPREADING.exec(key) ?? [];
  const ofInterface = new RegExp(`^net\\.${ipv4 ?? "ipv6"}\\.conf\\.(?!all\\.)[^.]+\\.${setting}$`);
  const follows = (other: string): boolean => ofInterface.test(other) || (Boolean(ipv4) && other === REDIRECTS);
  return spreads ? [...live].filter(([other]) => follows(other)).map(([other, { value }]) => [other, value]) : [];
}

export function parseSysctls(output: string): LiveSysctls {
  const records = output.split("\n");
  const writable = new Set(records.filter((record) => !record.includes(":")));
  return new Map(
    records.flatMap((record) => {
      // No key has a colon, not even in the name of an interface.
      const [, path = "", value] = /^([^:]*):(.*)$/.exec(record) ?? [];
      const key = swapSeparators(path.slice("/proc/sys/".length));
      return value === undefined ? [] : [[key, { value: tidy(value), writable: writable.has(path) }] as const];
    }),
  );
}

const batches = new WeakMap<Machine, { keys: string[]; result: Promise<LiveSysctls> }>();

/** Leaves out what the kernel lacks. Calls made together share one script. */
export function readSysctls(machine: Machine, keys: string[]): Promise<LiveSysctls> {
  const read = async (all: string[]): Promise<LiveSysctls> => {
    batches.delete(machine);
    // The shell's own `read` takes a byte at a time, and most keys then give only their first.
    // BusyBox's `test -w` is always true for root, so the file is opened instead.
    const script = sh`set --
for path in ${all.map(pathsTouchedBy)}; do
  [ -e "$path" ] || continue
  set -- "$@" "$path"
  if true 2>/dev/null >>"$path"; then echo "$path"; fi
done
grep -H '' "$@" /dev/null || [ $? = 1 ]`;
    return parseSysctls(await machine.run("reading sysctls", script));
  };
  const pending: string[] = [];
  const batch = batches.get(machine) ?? { keys: pending, result: Promise.resolve(pending).then(read) };
  batches.set(machine, batch);
  batch.keys.push(...keys);
  return batch.result;
}

function write(key: string, value: string): Script {
  return sh`printf '%s\n' ${value} >${pathOf(key)} || { echo ${`the kernel refuses ${key} = ${value}`} >&2; exit 1; }`;
}

const saved = z.object({
  before: z.string(),
  /** What we wrote last and before that, as the last write may not have happened. */
  written: z.array(z.string()),
  /** What the keys were that the kernel changes along with this one. */
  followers: z.record(z.string(), z.string()).optional(),
});

type SysctlKind = Kind<string, LiveSysctls, z.output<typeof saved>>;

function sysctlKind(name: string, relation: string, target: (live: string, want: string) => string): SysctlKind {
  return {
    name,
    saved,
    setAtBoot: true,
    observe: (machine, key) => readSysctls(machine, [key]),

    change(key, want, live, earlier) {
      const now = live.get(key)?.value;
      if (now === undefined || holds(now, target(now, want))) return undefined;
      const value = target(now, want);
      const followers = followersOf(key, live);
      return {
        what: `${key} is ${now}, ${relation} ${want}`,
        saved: {
          before: now,
          ...(followers.length > 0 && { followers: Object.fromEntries(followers) }),
          ...earlier,
          written: [value, ...(earlier?.written.filter((ours) => holds(now, ours)) ?? [])],
        },
        script: write(key, value),
      };
    },

    undo(key, live, { before, written, followers = {} }) {
      const now = live.get(key);
      if (!now?.writable || !written.some((ours) => holds(now.value, ours))) return undefined;
      const putBack = followersOf(key, live).flatMap(([other, value]) => {
        const byKernel = (value === now.value) !== (other === REDIRECTS);
        const wanted = byKernel ? followers[other] : value;
        // An interface can go at any moment.
        return wanted === undefined ? [] : sh`[ ! -e ${pathOf(other)} ] || ${write(other, wanted)}`;
      });
      return { what: `putting back ${key}`, script: lines(write(key, before), ...putBack) };
    },
  };
}

export const exactSysctlKind = sysctlKind("sysctl-exact", "not", (_live, want) => want);
export const floorSysctlKind = sysctlKind("sysctl-floor", "below", raised);
