// A pool's addresses, written as `first-last/prefix`.
import ipaddr from "ipaddr.js";
import { overlap } from "../addresses";
import { isInterfaceAddress } from "./proxmox";

export interface AddressRange {
  size: bigint;
  /** With its prefix length. */
  at(index: number): string;
}

const bytesOf = (address: string): Buffer => Buffer.from(ipaddr.parse(address).toByteArray());
const numberOf = (address: string): bigint => BigInt(`0x${bytesOf(address).toString("hex")}`);

export function parseRange(range: string): AddressRange | undefined {
  const [, first = "", last = "", prefix = ""] = /^(\S+?)\s*-\s*(\S+)(\/\d+)$/.exec(range) ?? [];
  if (![first, last].every((end) => isInterfaceAddress(end + prefix)) || !overlap(first + prefix, last))
    return undefined;
  const start = numberOf(first);
  const size = numberOf(last) - start + 1n;
  const at = (index: number): string => {
    const digits = (start + BigInt(index)).toString(16).padStart(bytesOf(first).length * 2, "0");
    return ipaddr.fromByteArray([...Buffer.from(digits, "hex")]).toString() + prefix;
  };
  return size > 0n ? { size, at } : undefined;
}
