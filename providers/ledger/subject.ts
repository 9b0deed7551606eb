// Who owns the entries of a ledger.
import type { Machine } from "../ssh/machine";
import type { Target } from "../ssh/target";
import type { Item } from "./kind";

/** The name under which one part of a node's resources holds ledger entries. */
export function ownerOf({ cluster, name }: Pick<Target, "cluster" | "name">, ...part: string[]): string {
  return [cluster, name, ...part].join("/");
}

/** Whether `candidate` is `owner` or one of its parts. */
export function isOwnedBy(candidate: string, owner: string): boolean {
  return `${candidate}/`.startsWith(`${owner}/`);
}

/** One concern of a resource: what it wants on the machine. It may look, but changes nothing. */
export interface Subject<Inputs> {
  /** Stored in ledgers as the owner of its entries. */
  name: string;
  wanted(machine: Machine, inputs: Inputs): Item[] | Promise<Item[]>;
}
