// k3s's flags, from its config files and its command line.
import { parse } from "yaml";
import known from "../../../config/k3s-flags.json";
import type { Host } from "../host/host";
import { fromBytes } from "../shell/command";
import { Exit } from "./log";

const CONFIG = "/etc/rancher/k3s/config.yaml";

/** Parsing YAML would be most of the cost of a start. */
const parsed = new Map<string, Record<string, unknown>>();
const MOST_KEPT = 500;

export class Flags {
  constructor(readonly all: Record<string, string[]>) {}

  one(name: string): string | undefined {
    return this.all[name]?.at(-1) || undefined;
  }

  isOn(name: string): boolean {
    return this.one(name) === "true";
  }

  /** With its items split at commas. */
  list(name: string): string[] {
    return (this.all[name] ?? []).flatMap((item) => item.split(",")).filter(Boolean);
  }

  unknownTo(role: "server" | "agent"): string[] {
    return Object.keys(this.all).filter((name) => !(name in known.both) && !(name in known[role]));
  }
}

function settingsIn(text: string): Record<string, unknown> {
  if (parsed.size >= MOST_KEPT) parsed.clear();
  try {
    const settings = parsed.get(text) ?? parse(fromBytes(text), { version: "1.1" }) ?? {};
    parsed.set(text, settings);
    return settings;
  } catch (error) {
    throw new Exit(`Error: yaml: ${(error as Error).message.split("\n")[0]}`);
  }
}

/** A later key replaces an earlier one, and `key+` appends. Arguments are `--name` or `--name=value`. */
export function readFlags({ files }: Host, args: string[] = []): Flags {
  const dropIns = files.list(`${CONFIG}.d`).filter((name) => /\.ya?ml$/.test(name));
  const flags: Record<string, string[]> = {};
  for (const path of [CONFIG, ...dropIns.map((name) => `${CONFIG}.d/${name}`)]) {
    for (const [key, value] of Object.entries(settingsIn(files.readIfThere(path) ?? ""))) {
      const name = key.replace(/\+$/, "");
      flags[name] = [...(name === key ? [] : (flags[name] ?? [])), ...[value ?? ""].flat().map(String)];
    }
  }
  for (const argument of args) {
    const [, name = argument, value = "true"] = /^--([^=]+)(?:=(.*))?$/s.exec(argument) ?? [];
    flags[name] = [...(flags[name] ?? []), value];
  }
  return new Flags(flags);
}

const CRITICAL: Record<string, string> = {
  "cluster-cidr": "10.42.0.0/16",
  "service-cidr": "10.43.0.0/16",
  "cluster-dns": "",
  "cluster-domain": "cluster.local",
  "flannel-backend": "vxlan",
  "flannel-ipv6-masq": "false",
  "flannel-external-ip": "false",
  "egress-selector-mode": "agent",
  "disable-cloud-controller": "false",
  "disable-helm-controller": "false",
  "disable-network-policy": "false",
  "secrets-encryption": "false",
  "secrets-encryption-provider": "aescbc",
  "embedded-registry": "false",
  "supervisor-metrics": "false",
};

/** What a joining server must agree on, and agents take from a server. */
export function clusterSettings(flags: Flags): Record<string, string> {
  const settings = Object.entries(CRITICAL).map(([name, usual]) => [name, flags.list(name).join(",") || usual]);
  return { ...Object.fromEntries(settings), "disable-service-lb": String(flags.list("disable").includes("servicelb")) };
}
