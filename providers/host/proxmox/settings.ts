// The settings of a created container that take a restart. The Proxmox provider would restart it undrained.
import * as z from "zod";
import { canonicalHost, familyOf } from "../../../config/addresses";
import { optionsIn } from "./conf";

/** A part that is absent is left to the provider. */
export const containerSettings = z.object({
  memory: z.number().optional(),
  dns: z.array(z.string()).optional(),
  link: z.object({ bridge: z.string(), vlan: z.number().optional() }).optional(),
  /** Empty for none. */
  gateway: z.string().optional(),
  devices: z.array(z.string()).optional(),
});

export type ContainerSettings = z.output<typeof containerSettings>;

/** New values by the option's name. An empty one deletes the option. */
export type Changes = Record<string, string>;

/** Reads a value such as `name=eth0,bridge=vmbr0`. A word without a name is the `path` of a device. */
function propertiesOf(value: string): Map<string, string> {
  const pairs = value.split(",").map((word) => (word.includes("=") ? word : `path=${word}`).split(/=(.*)/s));
  return new Map(pairs.map(([name = "", given = ""]) => [name, given]));
}

/** Keeps the rest, such as the hardware address, without which Proxmox would make a new one. */
function linkChange(net0: string, { link, gateway }: ContainerSettings): Changes {
  const found = propertiesOf(net0);
  const wanted = Object.entries({
    ...(link && { bridge: link.bridge, tag: String(link.vlan ?? "") }),
    ...(gateway === "" && { gw: "", gw6: "" }),
    ...(gateway && { [familyOf(gateway) === 4 ? "gw" : "gw6"]: gateway }),
  });
  const isSame = ([name, value]: [string, string]): boolean =>
    name === "gw6" ? canonicalHost(found.get(name) ?? "") === canonicalHost(value) : (found.get(name) ?? "") === value;
  if (wanted.every(isSame)) return {};
  const merged = [...new Map([...found, ...wanted])].filter(([, value]) => value !== "");
  return { net0: merged.map((pair) => pair.join("=")).join(",") };
}

function deviceChanges(options: Map<string, string>, devices: string[]): Changes {
  const wanted = new Map(devices.map((path, index) => [`dev${index}`, path]));
  const slots = new Set([...wanted.keys(), ...[...options.keys()].filter((name) => /^dev\d+$/.test(name))]);
  const differing = [...slots].filter((slot) => propertiesOf(options.get(slot) ?? "").get("path") !== wanted.get(slot));
  return Object.fromEntries(differing.map((slot) => [slot, wanted.get(slot) ?? ""]));
}

/** A change that is only pending in the file still counts as one. */
export function changesFor(conf: string, settings: ContainerSettings): Changes {
  const options = optionsIn(conf);
  const { memory, dns, devices } = settings;
  const plain = (name: string, value: string | undefined): Changes =>
    value === undefined || (options.get(name) ?? "") === value ? {} : { [name]: value };
  return {
    ...plain("memory", memory?.toString()),
    ...plain("nameserver", dns?.join(" ")),
    ...linkChange(options.get("net0") ?? "name=eth0", settings),
    ...(devices && deviceChanges(options, devices)),
  };
}
