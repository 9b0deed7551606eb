import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import * as z from "zod";
import { listOf, text } from "./values";

export type Family = 4 | 6;

export const ipAddress = text.refine((value) => isIP(value) !== 0, "must be an IPv4 or IPv6 address");

const isCidr = (value: string): boolean => isIP(value.split("/")[0] ?? "") !== 0 && ipaddr.isValidCIDR(value);

function networkOf(range: string): string {
  const start = (familyOf(range) === 4 ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(range);
  return `${start.toString()}/${prefixOf(range)}`;
}

export const cidr = text
  .refine(isCidr, { error: "must be an address range such as 10.42.0.0/16", abort: true })
  .refine((range) => ipaddr.parseCIDR(range).join("/") === networkOf(range), {
    error: ({ input }) => `is not the first address of its network; write ${networkOf(String(input))}`,
  });

/** One item, or an IPv4 and an IPv6 one, as a list or with a comma as k3s takes them. */
export function onePerFamily(item: z.ZodType<string, string>): z.ZodType<string[], string | readonly string[]> {
  return listOf(text)
    .transform((items) => items.flatMap((value) => value.split(",")).map((value) => value.trim()))
    .pipe(z.array(item).min(1, "must not be empty"))
    .refine((items) => new Set(items.map(familyOf)).size === items.length, {
      error: "accepts at most one IPv4 and one IPv6 value",
      when: ({ issues }) => issues.length === 0,
    });
}

export function familyOf(addressOrRange: string): Family {
  return addressOrRange.includes(":") ? 6 : 4;
}

export function prefixOf(range: string): number {
  return ipaddr.parseCIDR(range)[1];
}

/** Whether two ranges or addresses share an address. */
export function overlap(a: string, b: string): boolean {
  if (familyOf(a) !== familyOf(b)) return false;
  const parse = (value: string): ReturnType<typeof ipaddr.parseCIDR> =>
    ipaddr.parseCIDR(value.includes("/") ? value : `${value}/${familyOf(value) === 4 ? 32 : 128}`);
  const [[first, firstBits], [second, secondBits]] = [parse(a), parse(b)];
  return first.match(second, Math.min(firstBits, secondBits));
}

/** One spelling for each address or name, for comparing. */
export function canonicalHost(host: string): string {
  return isIP(host) ? ipaddr.parse(host).toString() : host.toLowerCase().replace(/\.$/, "");
}

export function httpsUrl(host: string, port: number): string {
  return `https://${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
}
