// Which interface flannel sends pod traffic through. It takes the default route's, and never looks at `node-ip`.
import { canonicalHost, familyOf } from "../../../config/addresses";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { HostAddress } from "../claim/claim";
import { parseAddresses } from "../claim/claim";

export interface HostNetwork {
  addresses: HostAddress[];
  /** By name, whether each link is up. */
  links: Record<string, boolean>;
  /** By IP family, the link of the first default route. */
  defaultLinks: Partial<Record<number, string>>;
}

export function parseHostNetwork(output: string): HostNetwork {
  const [addresses = "", links = "", routes4 = "", routes6 = ""] = output.split(/^--\n/m);
  const linkOf = (routes: string): string | undefined => / dev (\S+)/.exec(routes)?.[1];
  const states = [...links.matchAll(/^\d+: ([^:@]+)\S* <([^>]*)>/gm)];
  return {
    addresses: parseAddresses(addresses),
    links: Object.fromEntries(states.map(([, name = "", flags = ""]) => [name, flags.split(",").includes("UP")])),
    defaultLinks: { 4: linkOf(routes4), 6: linkOf(routes6) },
  };
}

export async function hostNetwork(machine: Machine): Promise<HostNetwork> {
  const script = sh`ip -o address; echo --; ip -o link; echo --
ip -4 route show default; echo --; ip -6 route show default`;
  return parseHostNetwork(await machine.ask("looking at the network", sh`{ ${script}; }`));
}

export function linkWith({ addresses }: HostNetwork, address: string): string | undefined {
  return addresses.find((one) => canonicalHost(one.address) === canonicalHost(address))?.link;
}

/** Not if flannel would choose well by itself, nor if the address is on an interface that carries no traffic. */
export function needsFlannelInterface(network: HostNetwork, address: string): boolean {
  const link = linkWith(network, address);
  return link !== undefined && link !== network.defaultLinks[familyOf(address)] && !/^(lo$|dummy)/.test(link);
}

/** For a node whose flannel is at the address `stray`, and not at its `own`. Nothing if one interface has both. */
export function interfaceAdvice(name: string, stray: string, own: string, network?: HostNetwork): string | undefined {
  const [taken, right] = [stray, own].map((address) => network && linkWith(network, address));
  if (taken && taken === right) return undefined;
  return (
    `flannel on ${name} uses ${taken ? `${taken} (${stray})` : stray}, but the node's address is ${own}. ` +
    `Set k3s:nodes.${name}.interface to ${right ?? "the interface with that address"}.`
  );
}
