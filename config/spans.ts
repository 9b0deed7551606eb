// Addresses as numbers, for ranges that need not be CIDRs.
import ipaddr from "ipaddr.js";
import type { Family } from "./addresses";
import { familyOf, prefixOf } from "./addresses";

export interface Span {
  family: Family;
  first: bigint;
  last: bigint;
}

const bitsOf = (family: Family): number => (family === 4 ? 32 : 128);
const numberOf = (address: string): bigint =>
  BigInt(`0x${Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex")}`);

/** Takes an address, a CIDR or `first-last`. */
export function spanOf(range: string): Span {
  const family = familyOf(range);
  const [start = "", end = start] = range.replace(/\/.*/, "").split("-");
  const more = range.includes("/") ? 2n ** BigInt(bitsOf(family) - prefixOf(range)) - 1n : 0n;
  return { family, first: numberOf(start), last: numberOf(end) + more };
}

export function intersect(one: string, other: string): boolean {
  const [a, b] = [spanOf(one), spanOf(other)];
  return a.family === b.family && a.first <= b.last && b.first <= a.last;
}

/** The address that comes `offset` after the start of a range. */
export function addressAt(range: string, offset: number): string {
  const { family, first } = spanOf(range);
  const digits = (first + BigInt(offset)).toString(16).padStart(bitsOf(family) / 4, "0");
  return ipaddr.fromByteArray([...Buffer.from(digits, "hex")]).toString();
}
