// One node's part of the stack file, from what was read on it.
import { basename } from "node:path/posix";
import { FLAG_TYPES, OWNED_FLAGS } from "../../../config/flags";
import { REMOVAL_HOOK_FILE } from "../../../config/needs/runtime";
import { CONNTRACK_MAX } from "../../../config/sysctls";
import type { FlagLists } from "../../../providers/host/adoption/flags";
import { itemsOf } from "../../../providers/host/adoption/flags";
import { renderDirectives } from "../../../providers/host/adoption/unit";
import { REGISTRIES_FILE, serviceOf } from "../../../providers/host/k3s/paths";
import { UNITS } from "../../../providers/host/os/systemd";
import { PLUMBING } from "../../../providers/procedures/adoption/compare";
import type { OwnPreparation } from "../../../providers/procedures/adoption/own-preparation";
import type { NodeReading } from "../../../providers/procedures/adoption/reading";
import type { Setting } from "./factor";

export interface NodeSettings {
  settings: Setting[];
  /** What the stack file cannot say, one sentence each. */
  lost: string[];
}

/** Flags that the cluster's own keys stand for. */
export const OF_THE_CLUSTER = [
  "data-dir",
  "cluster-cidr",
  "service-cidr",
  "cluster-domain",
  "flannel-backend",
  "datastore-endpoint",
  "secrets-encryption",
];

const OF_THE_RUNTIME = ["docker", "container-runtime-endpoint"];

/** What goes with our floor for the size of the conntrack table. */
const LEAVES_CONNTRACK = "conntrack-max-per-core=0";

export function flagValue(flag: string, values: string[]): unknown {
  const [type, [value = ""]] = [FLAG_TYPES[flag], values];
  if (type === "list") return flag === "disable" || flag === "tls-san" ? [...new Set(itemsOf(values))] : values;
  if (type === "bool") return value === "true";
  return type === "int" && /^\d+$/.test(value) ? Number(value) : value;
}

export const each = (start: string[], map: object): Setting[] =>
  Object.entries(map).flatMap(([key, value]: [string, unknown]) =>
    value === undefined ? [] : { path: [...start, key], value },
  );

export const items = (path: string[], values: unknown[]): Setting[] =>
  values.map((value) => ({ path, value, isItem: true }));

/** Without those that k3s-pulumi adds by itself on a node of its own. */
export function usersFlags({ flags, own }: Pick<NodeReading, "flags" | "own">): FlagLists {
  if (!own) return flags;
  const added: Record<string, string> = { "tls-san": own.claim.reachedAs, "kube-proxy-arg": LEAVES_CONNTRACK };
  const remaining = Object.entries(flags).map(
    ([flag, all]) => [flag, all.filter((one) => one !== added[flag])] as const,
  );
  return Object.fromEntries(remaining.filter(([, values]) => values.length > 0));
}

export function flagSettings(flags: FlagLists, isShared: (flag: string) => boolean): NodeSettings {
  const [settings, lost]: [Setting[], string[]] = [[], []];
  for (const [flag, values] of Object.entries(flags)) {
    if ([...PLUMBING, ...OF_THE_CLUSTER, ...OF_THE_RUNTIME].includes(flag) || isShared(flag)) continue;
    if (!Object.hasOwn(FLAG_TYPES, flag))
      lost.push(`the flag ${flag} is not one that k3s-pulumi knows, and is dropped`);
    else if (!Object.hasOwn(OWNED_FLAGS, flag))
      settings.push({ path: ["config", flag], value: flagValue(flag, values) });
    else if (values[0] !== "false") lost.push(`the flag ${flag} cannot be set in a stack file, and is dropped`);
  }
  const [socket] = flags["container-runtime-endpoint"] ?? [];
  const docker = flags.docker?.[0] === "true" && (socket ? { type: "docker", socket } : "docker");
  return { settings: [...settings, ...each([], { runtime: docker || socket })], lost };
}

/** The old unit's additions, as drop-ins of ours. Those of the unit itself come first, as they did. */
function dropIns({ directives, role, unit }: NodeReading): Setting[] {
  const files = Object.entries(directives).map(([path, added]) => ({
    path: `${UNITS}/${serviceOf(role)}.d/${basename(path) === unit ? "00-adopted.conf" : basename(path)}`,
    content: renderDirectives(added),
    restarts: true,
  }));
  return items(["prep", "files"], files);
}

const USUAL_PORTS = /^(10250|2379[-:]2380|8472|5001|5182[01])$/;

function ownFirewall(rules: string[], apiPort: string): NodeSettings {
  const portOf = (rule: string): string | undefined => /(?:^(?:tcp|udp) |port="?)(\d+(?:[-:]\d+)?)/.exec(rule)?.[1];
  const sources = rules.filter(portOf).flatMap((rule) => /[\da-f.:]+\/\d+/.exec(rule)?.[0] ?? []);
  const ports = new Set(rules.flatMap((rule) => portOf(rule) ?? []));
  const closed = [...ports].filter((port) => port !== apiPort && !USUAL_PORTS.test(port));
  return {
    settings: each(["prep"], { firewallSources: sources.length > 0 ? [...new Set(sources)] : undefined }),
    lost: closed.map(
      (port) => `its firewall has port ${port} open for an addon; list that addon, or \`up\` may close it`,
    ),
  };
}

function ownPreparation(own: OwnPreparation, apiPort: string): NodeSettings {
  const hook = own.files.find(({ path }) => path === REMOVAL_HOOK_FILE);
  const files = own.files.filter((file) => file !== hook && file.path !== REGISTRIES_FILE);
  const texts = files.flatMap(({ path, content, mode }) => {
    const isPrivate = (Number.parseInt(mode, 8) & 0o004) === 0;
    return content === undefined ? [] : { path, content, mode, ...(isPrivate && { secret: true }) };
  });
  const firewall = ownFirewall(own.firewallRules, apiPort);
  return {
    settings: [
      ...each(["prep", "sysctl"], own.sysctl),
      ...each(["prep", "sysctlMin"], own.sysctlMin),
      ...items(["prep", "packages"], own.packages),
      ...items(["prep", "modules"], own.modules),
      ...items(["prep", "services"], own.services),
      ...items(["prep", "files"], texts),
      ...each(["prep"], { iptables: own.iptables }),
      ...each(["hooks"], { beforeRemoval: hook?.content }),
      ...firewall.settings,
    ],
    lost: [
      ...files
        .filter(({ content }) => content === undefined)
        .map(({ path }) => `${path} is not text; list it in prep.files with a source, or \`up\` takes it away`),
      ...own.unread.map((name) => `its ${name} came from k3s:prep; put that back, or \`up\` undoes it`),
      ...firewall.lost,
    ],
  };
}

/** What is on a machine besides flags. Where preparation would change how it works, that part is switched off. */
export function machineSettings(reading: NodeReading, apiPort: string): NodeSettings {
  const { flags, own, hasSwap, hasFirewall } = reading;
  const leavesConntrack = flags["kube-proxy-arg"]?.includes(LEAVES_CONNTRACK);
  const kept = own ? ownPreparation(own, apiPort) : { settings: dropIns(reading), lost: [] };
  return {
    settings: [
      ...each(["env"], reading.env),
      ...each(["prep", "sysctlMin"], { [CONNTRACK_MAX]: leavesConntrack ? undefined : 0 }),
      ...each(["prep"], {
        swap: hasSwap ? "keep" : undefined,
        firewall: hasFirewall && !own?.firewallRules.length ? "keep" : undefined,
      }),
      ...kept.settings,
    ],
    lost: kept.lost,
  };
}
