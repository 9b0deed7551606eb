// k3s flags, from flag strings and from the text of a config.yaml.
import { FLAG_TYPES, OWNED_FLAGS } from "../../../config/flags";
import { bool } from "../../../config/values";
import { DEFAULT_INTERFACE, HOSTNAME, interfaceOf, splitWords, whyUnknown } from "../ansible/values";
import type { Source } from "./source";

export interface Flag {
  name: string;
  value: unknown;
  from: string;
}

/** Short names, and those of old releases. */
const SPELLINGS = new Map(
  Object.entries({
    c: "config",
    d: "data-dir",
    i: "node-ip",
    l: "log",
    o: "write-kubeconfig",
    s: "server",
    t: "token",
    "cluster-secret": "token",
    "no-deploy": "disable",
    "storage-cafile": "datastore-cafile",
    "storage-certfile": "datastore-certfile",
    "storage-endpoint": "datastore-endpoint",
    "storage-keyfile": "datastore-keyfile",
  }),
);

const OLD_SWITCHES = ["no-flannel", "disable-selinux"];
const isSwitch = (name: string): boolean => FLAG_TYPES[name] === "bool" || OLD_SWITCHES.includes(name);
const spelled = (name: string): string => SPELLINGS.get(name) ?? name;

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
    source.lose(variable, "is not a string of flags");
  } catch (error) {
    source.lose(variable, `none of its flags is imported, because ${(error as Error).message}`);
  }
  return [];
}

function whyNotAFlag(word: string): string {
  if (word.includes("\u00a0")) return "has a non-breaking space; use an ordinary space";
  if (/^[\u2013\u2014]/.test(word)) return "starts with a typographic dash; use two ordinary dashes";
  return whyUnknown(word) ?? "is not a flag";
}

export function flagsInString(source: Source, variable: string): Flag[] {
  const flags: Flag[] = [];
  const words = wordsOf(source, variable).filter((word) => word !== "");
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, typed, attached] = /^--?(\w[\w-]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (!typed) {
      source.lose(
        `${variable} (${flags.length > 0 ? `after --${flags.at(-1)?.name}` : "its start"})`,
        whyNotAFlag(word),
      );
      continue;
    }
    const [name, from] = [spelled(typed), `${variable} ${typed.length > 1 ? "--" : "-"}${typed}`];
    const isAlone = attached !== undefined || /^-/.test(words[0] ?? "-");
    const takesNext = !isAlone && !isSwitch(name);
    const value = takesNext ? words.shift() : (attached ?? true);
    if (value === true && !isSwitch(name) && Object.hasOwn(FLAG_TYPES, name)) source.lose(from, "has no value");
    else if (/\$[({]|^\$[A-Z_]+$|%H\b/.test(String(value)))
      source.lose(from, "is expanded on the node; write its value");
    else flags.push({ name, value, from });

    const hasStrayValue = !isAlone && !takesNext && /^(true|false)$/i.test(words[0] ?? "");
    if (hasStrayValue && words.shift()?.toLowerCase() === "false")
      source.lose(from, "is on, because k3s ignores a false that has no = before it; remove it if you meant off");
  }
  return flags;
}

/** From a config.yaml, as a map or as its text. */
export function flagsInMap(source: Source, variable: string): Flag[] {
  return Object.entries(source.map(variable)).map(([name, value]) => ({
    name: spelled(name.replace(/\+$/, "")),
    value,
    from: `${variable} ${name}`,
  }));
}

const itemsOf = (value: unknown): string[] =>
  [value]
    .flat()
    .flatMap((item) => String(item).split(","))
    .map((item) => item.trim())
    .filter(Boolean);

export function setInterface(source: Source, from: string, link: unknown): void {
  if (link !== DEFAULT_INTERFACE) return source.setOwn("interface", from, link);
  source.remark(
    from,
    "refers to the default interface; a node uses the address that receives the SSH connection, unless you set interface",
  );
}

function translateNodeName(source: Source, { value, from }: Flag): void {
  const why = whyUnknown(value);
  if (value === HOSTNAME) source.remark(from, "is the hostname, which is the default");
  else if (why) source.lose(from, why);
  else source.nodeName = String(value);
}

function translateFlag(source: Source, flag: Flag): void {
  const { name, value, from } = flag;
  const key = KEYS.get(name);
  if (key) return source.set(key, from, Array.isArray(value) ? value.join() : value);
  const isOn = bool.safeParse(value).data;
  if (isSwitch(name) && whyUnknown(value)) return source.lose(from, whyUnknown(value) ?? "");
  const hasOtherCni = source.valueAt("network.cni") !== undefined;
  switch (name) {
    case "server":
    case "write-kubeconfig":
    case "disable-selinux":
      return source.remark(from, "is not needed");
    case "cluster-init":
      return source.set("datastore.type", from, isOn ? "etcd" : null);
    case "docker":
      return source.setOwn("runtime", from, isOn ? "docker" : null);
    case "container-runtime-endpoint":
      return source.setOwn("runtime", from, value);
    case "flannel-iface":
      return setInterface(source, from, value);
    case "no-flannel":
      return source.set("network.cni", from, isOn && !hasOtherCni ? "none" : null);
    case "flannel-backend":
      if (value !== "none") return source.set("network.flannel.backend", from, value);
      return source.set("network.cni", from, hasOtherCni ? null : "none");
    case "node-name":
      return translateNodeName(source, flag);
    case "node-ip":
      return source.setOwn("address", from, itemsOf(value));
    case "node-taint":
      return source.setOwn("taints", from, itemsOf(value));
    case "node-label":
      for (const [label = "", text = ""] of itemsOf(value).map((item) => item.split(/=(.*)/s))) {
        source.setOwn(["labels", label], from, text);
      }
      return;
    case "disable":
      return source.setOwn(["config", name], from, [...new Set(itemsOf(value))]);
    case "write-kubeconfig-mode":
      return source.setOwn(["config", name], from, String(value));
    default:
      // A switch that we refuse is no loss while it is off.
      if (isOn === false && Object.hasOwn(OWNED_FLAGS, name)) return;
      return source.setOwn(["config", name], from, value);
  }
}

/** The items of a list that can be known here. */
function knownItems(source: Source, { name, value, from }: Flag): unknown[] {
  return [value].flat().filter((item) => {
    const [link, why] = [name === "node-ip" && interfaceOf(item), whyUnknown(item)];
    if (link) setInterface(source, from, link);
    else if (why) source.lose(from, why);
    return !why && item !== null && item !== "";
  });
}

/** Takes the flags weakest first. As in k3s, a repeatable flag adds to the earlier ones, and any other replaces them. */
export function translateFlags(source: Source, given: Flag[]): void {
  const flags = new Map<string, Flag>();
  for (const flag of given.filter(({ value }) => value !== null && value !== "")) {
    if (FLAG_TYPES[flag.name] !== "list") {
      flags.set(flag.name, flag);
      continue;
    }
    const items = [flags.get(flag.name)?.value ?? [], knownItems(source, flag)].flat();
    // The last of two equal items decides in a list of arguments.
    const value = items.filter((item, index) => items.lastIndexOf(item) === index);
    if (value.length > 0) flags.set(flag.name, { ...flag, value });
  }
  for (const flag of flags.values()) translateFlag(source, flag);
}
