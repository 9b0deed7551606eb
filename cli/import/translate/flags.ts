// k3s flags, from flag strings and from the text of a config.yaml.
import { FLAG_TYPES } from "../../../config/flags";
import { bool } from "../../../config/values";
import { DEFAULT_INTERFACE, interfaceOf, splitWords, whyUnknown } from "../ansible/values";
import type { Source } from "./source";

interface Flag {
  value: unknown;
  from: string;
}

const SHORT = new Map(Object.entries({ d: "data-dir", i: "node-ip", o: "write-kubeconfig", s: "server", t: "token" }));

/** Flags that have a key of their own in the stack file. */
const KEYS = new Map(
  Object.entries({
    token: "token",
    "data-dir": "dataDir",
    "cluster-cidr": "network.podCidr",
    "service-cidr": "network.serviceCidr",
    "cluster-domain": "network.domain",
    "datastore-endpoint": "datastore.endpoint",
    "secrets-encryption": "secretsEncryption",
  }),
);

function wordsOf(source: Source, variable: string): string[] {
  const given = source.get(variable) ?? "";
  try {
    if (typeof given === "string") return splitWords(given);
    source.note(variable, "is not a string of flags");
  } catch (error) {
    source.note(variable, (error as Error).message);
  }
  return [];
}

function flagsInString(source: Source, variable: string): Map<string, Flag> {
  const flags = new Map<string, Flag>();
  const words = wordsOf(source, variable);
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, spelled, attached] = /^--?(\w[\w-]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (!spelled) {
      const why = word.includes("\u00a0") ? "has a non-breaking space; use an ordinary space" : "is not a flag";
      source.note(`${variable} (a part)`, whyUnknown(word) ?? why);
      continue;
    }
    const name = SHORT.get(spelled) ?? spelled;
    const takesNext = attached === undefined && FLAG_TYPES[name] !== "bool" && !/^-/.test(words[0] ?? "-");
    const given = takesNext ? words.shift() : (attached ?? true);
    const value = FLAG_TYPES[name] === "list" ? [flags.get(name)?.value ?? [], given].flat() : given;
    flags.set(name, { value, from: `${variable} --${name}` });
  }
  return flags;
}

const itemsOf = (value: unknown): string[] => [value].flat().flatMap((item) => String(item).split(","));

export function setInterface(source: Source, from: string, link: unknown): void {
  if (link !== DEFAULT_INTERFACE) return source.setOwn("interface", from, link);
  source.note(
    from,
    "refers to the default interface; a node uses the address that receives the SSH connection, unless you set interface",
  );
}

function translateFlag(source: Source, name: string, { value, from }: Flag): void {
  const key = KEYS.get(name);
  if (key) return source.set(key, from, Array.isArray(value) ? value.join() : value);
  const hasOtherCni = source.valueAt("network.cni") !== undefined;
  switch (name) {
    case "server":
      return source.note(from, "is not needed");
    case "cluster-init":
      return source.set("datastore.type", from, bool.safeParse(value).data ? "etcd" : null);
    case "docker":
      return source.setOwn("runtime", from, bool.safeParse(value).data ? "docker" : null);
    case "flannel-iface":
      return setInterface(source, from, value);
    case "flannel-backend":
      if (value !== "none") return source.set("network.flannel.backend", from, value);
      return source.set("network.cni", from, hasOtherCni ? null : "none");
    case "node-name": {
      const why = whyUnknown(value);
      if (!why) source.nodeName = String(value);
      return why ? source.note(from, why) : undefined;
    }
    case "node-ip": {
      const link = interfaceOf(itemsOf(value).join());
      return link ? setInterface(source, from, link) : source.setOwn("address", from, itemsOf(value));
    }
    case "node-taint":
      return source.setOwn("taints", from, itemsOf(value));
    case "node-label":
      for (const [label = "", text = ""] of itemsOf(value).map((item) => item.split(/=(.*)/s))) {
        source.setOwn(["labels", label], from, text);
      }
      return;
    default:
      return source.setOwn(["config", name], from, name === "disable" ? itemsOf(value) : value);
  }
}

/** As in k3s, a flag on the command line replaces the one in config.yaml. */
export function translateFlags(source: Source): void {
  const file = `${source.role}_config_yaml`;
  const inFile = Object.entries(source.map(file)).map(([name, value]): [string, Flag] => [
    name.replace(/\+$/, ""),
    { value, from: `${file} ${name}` },
  ]);
  const flags = new Map([...inFile, ...flagsInString(source, `extra_${source.role}_args`)]);
  for (const [name, flag] of flags) translateFlag(source, name, flag);
}
