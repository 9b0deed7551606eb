// A node's name and addresses in the cluster. They are worked out once and kept in its ledger.
import ipaddr from "ipaddr.js";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { canonicalHost, familyOf } from "../../../config/addresses";
import { nodeName as validNodeName } from "../../../config/sections/node";
import { Failure } from "../../common/report";
import type { Ledger } from "../../ledger/ledger";
import { ledgerOf } from "../../ledger/ledger";
import { memo } from "../../ledger/memo";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { sshRoute } from "../../ssh/ssh-command";
import type { Target } from "../../ssh/target";

export const naming = z.object({
  nodeNames: z.enum(["key", "hostname", "fqdn"]),
  domain: z.string(),
  families: z.array(z.union([z.literal(4), z.literal(6)])),
  address: z.array(z.string()).optional(),
  interface: z.string().optional(),
});

const claim = z.object({
  cluster: z.string(),
  name: z.string(),
  nodeName: z.string(),
  addresses: z.array(z.string()),
  /** The interface that the addresses were taken from, when one was named. */
  interface: z.string().optional(),
  /** The host that the user's machine reaches it by, behind any ssh alias. */
  reachedAs: z.string(),
});

export type Naming = z.output<typeof naming>;
export type Claim = z.output<typeof claim>;

export const claimMemo = memo("claim", claim);

/** A machine that was reset may since have become another node, of any cluster. */
export function isClaimedAs(ledger: Ledger, { cluster, name }: Target): boolean {
  const held = claimMemo.read(ledger);
  return held?.cluster === cluster && held.name === name;
}

/** The claim that k3s runs with, until it has started with new addresses. A revert goes back to it. */
export const formerClaimMemo = memo("former-claim", claim);

export interface HostAddress {
  link: string;
  address: string;
  /** Temporary, deprecated and link-local addresses come and go. */
  stable: boolean;
}

/** Reads `ip -o address`. */
export function parseAddresses(output: string): HostAddress[] {
  return [...output.matchAll(/^\d+: (\S+)\s+inet6? ([^\s/]+)(.*)$/gm)].map(
    ([, link = "", address = "", rest = ""]) => ({
      link,
      address,
      stable: rest.includes("scope global") && !/\b(temporary|deprecated|tentative)\b/.test(rest),
    }),
  );
}

export async function hostAddresses(machine: Machine): Promise<HostAddress[]> {
  return parseAddresses(await machine.run("listing addresses", sh`ip -o address`));
}

function usable(address: string): boolean {
  return ipaddr.isValid(address) && !["loopback", "linkLocal"].includes(ipaddr.process(address).range());
}

/** For each family: the address that SSH arrived at, else one on the named interface or on that address's. */
export function chooseAddresses(naming: Naming, arrivedAt: string, all: HostAddress[]): (string | undefined)[] {
  const arrival = usable(arrivedAt) ? ipaddr.process(arrivedAt).toString() : undefined;
  // A link-local address is of no use to the cluster, but its zone names the interface.
  const arrivalLink = arrivedAt.split("%")[1] ?? all.find(({ address }) => canonicalHost(address) === arrival)?.link;
  const link = naming.interface ?? arrivalLink;
  return naming.families.map((family) =>
    arrival && familyOf(arrival) === family && link === arrivalLink
      ? arrival
      : all.find((found) => found.link === link && found.stable && familyOf(found.address) === family)?.address,
  );
}

async function findAddresses(machine: Machine, naming: Naming): Promise<string[]> {
  const { arrivedAt } = machine.connection;
  const arrivalWillDo =
    !naming.interface &&
    usable(arrivedAt) &&
    isDeepStrictEqual(naming.families, [familyOf(ipaddr.process(arrivedAt).toString())]);
  const chosen = chooseAddresses(naming, arrivedAt, arrivalWillDo ? [] : await hostAddresses(machine));
  const missing = naming.families[chosen.indexOf(undefined)];
  if (!missing) return chosen.filter((address) => address !== undefined);
  const where = naming.interface ? `on ${naming.interface}` : "on the interface that SSH arrives at";
  throw new Failure(
    `${machine.name}: there is no IPv${missing} address ${where}. Set k3s:nodes.${machine.name}.address.`,
  );
}

export function chooseNodeName(naming: Naming, key: string, hostname: string, fqdn: string): string {
  if (naming.nodeNames === "key") return key;
  if (naming.nodeNames === "hostname") return hostname.toLowerCase();
  const qualified = [hostname, fqdn].find((name) => name.includes(".") && !/^localhost\b|\.localdomain$/.test(name));
  return (qualified ?? `${hostname}.node.${naming.domain}`).toLowerCase();
}

async function findNodeName(machine: Machine, naming: Naming): Promise<string> {
  const fqdn =
    naming.nodeNames === "fqdn" ? (await machine.attempt("asking for the FQDN", sh`hostname -f`)).stdout : "";
  const name = chooseNodeName(naming, machine.name, machine.facts.hostname, fqdn.trim());
  if (validNodeName.safeParse(name).success) return name;
  throw new Failure(`${machine.name}: "${name}" cannot be a Node's name. Rename the host, or use k3s:nodeNames: key.`);
}

/** Two clusters of one program may get to a blank machine before either has written its claim. */
const wantedBy = new WeakMap<Machine, Target>();

function refuseSecondCluster(machine: Machine, node: Target): void {
  const first = wantedBy.get(machine) ?? node;
  wantedBy.set(machine, first);
  if (first.cluster !== node.cluster)
    throw new Failure(`${node.name}: this machine is also listed as ${first.name} in another cluster of this program.`);
}

/** Those of a node's addresses that its machine no longer has. */
export async function lostAddresses(machine: Machine, addresses: string[]): Promise<string[]> {
  const unseen = addresses.filter((one) => canonicalHost(one) !== canonicalHost(machine.connection.arrivedAt));
  if (unseen.length === 0) return [];
  const { status, stdout } = await machine.attempt("listing addresses", sh`ip -o address`);
  const own = parseAddresses(stdout).map(({ address }) => canonicalHost(address));
  return status === 0 ? unseen.filter((one) => !own.includes(canonicalHost(one))) : [];
}

async function hostBehind({ ssh }: Target): Promise<string> {
  return ipaddr.isValid(ssh.host) ? ssh.host : (await sshRoute(ssh)).hostname;
}

/** A node keeps its addresses, unless the machine has lost them and the stack file says that it is somewhere else. */
async function keptAddresses(
  machine: Machine,
  node: Target,
  naming: Naming,
  earlier?: Claim,
): Promise<string[] | undefined> {
  if (!earlier || earlier.interface !== naming.interface) return undefined;
  const hasLostAny = (await lostAddresses(machine, earlier.addresses)).length > 0;
  return hasLostAny && earlier.reachedAs !== (await hostBehind(node)) ? undefined : earlier.addresses;
}

/** The machine's claim as it should be. It changes nothing, and refuses a machine that is another node. */
export async function identify(machine: Machine, node: Target, naming: Naming): Promise<Claim> {
  const earlier = claimMemo.read(await ledgerOf(machine));
  if (earlier && earlier.cluster !== node.cluster) {
    throw new Failure(
      `${node.name}: this machine is the node ${earlier.name} of another stack. Remove it there first; ` +
        "or, if that stack's state was lost, set k3s:adopt to take its nodes back.",
    );
  }
  if (earlier && earlier.name !== node.name) {
    throw new Failure(
      `${node.name}: this machine is already the node ${earlier.name}. To rename it, remove ${earlier.name} from ` +
        `k3s:nodes, run \`pulumi up\`, and then add it as ${node.name}.`,
    );
  }
  refuseSecondCluster(machine, node);
  const inUse = formerClaimMemo.read(await ledgerOf(machine)) ?? earlier;
  const [nodeName, addresses] = await Promise.all([
    earlier?.nodeName ?? findNodeName(machine, naming),
    naming.address ??
      keptAddresses(machine, node, naming, inUse).then((kept) => kept ?? findAddresses(machine, naming)),
  ]);
  // It is in a server's certificate, so it changes only when k3s restarts anyway.
  const reachedAs = inUse && isDeepStrictEqual(addresses, inUse.addresses) ? inUse.reachedAs : await hostBehind(node);
  const link = naming.interface ? { interface: naming.interface } : {};
  return { cluster: node.cluster, name: node.name, nodeName, addresses, reachedAs, ...link };
}

export async function claimOf(machine: Machine): Promise<Claim> {
  const found = claimMemo.read(await ledgerOf(machine));
  if (found) return found;
  throw new Failure(`${machine.name}: the machine has no ledger, so it may be rebuilt. Run \`pulumi up --refresh\`.`);
}

/** On a node whose k3s was there before us. All of it counts as ours at teardown, which therefore needs consent. */
export const adoptedMemo = memo("adopted", z.object({ mayDestroy: z.boolean() }));

/** New whenever a machine is claimed afresh, as after it was rebuilt. A ledger of the first release has none. */
export const ledgerIdMemo = memo("ledger-id", z.string());

export function isOfFirstRelease(ledger: Ledger): boolean {
  return claimMemo.read(ledger) !== undefined && ledgerIdMemo.read(ledger) === undefined;
}
