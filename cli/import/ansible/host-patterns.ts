import { isIP } from "node:net";
import { MAX_NODES } from "../../../config/parse";

const RANGE = /\[(\d*|[a-z]):(\d+|[a-z])(?::(\d+))?\]/i;

function steps(first: string, last: string, step: number): string[] {
  const letters = !/^\d+$/.test(last);
  const [from, to] = letters ? [first.charCodeAt(0), last.charCodeAt(0)] : [Number(first), Number(last)];
  const length = Math.floor((to - from) / step) + 1;
  if (!(length >= 1 && length <= MAX_NODES))
    throw new Error(`the range [${first}:${last}] must have 1 to ${MAX_NODES} hosts`);
  const spell = (n: number): string =>
    letters ? String.fromCharCode(n) : String(n).padStart(first.startsWith("0") ? first.length : 0, "0");
  return Array.from({ length }, (_, index) => spell(from + index * step));
}

function expand(pattern: string): string[] {
  const [range, first = "", last = "", step = "1"] = RANGE.exec(pattern) ?? [];
  if (!range) return [pattern];
  const start = pattern.indexOf(range);
  const heads = steps(first, last, Number(step)).map((item) => pattern.slice(0, start) + item);
  const tails = expand(pattern.slice(start + range.length));
  if (heads.length * tails.length > MAX_NODES)
    throw new Error(`a pattern has more hosts than the limit of ${MAX_NODES}`);
  return heads.flatMap((head) => tails.map((tail) => head + tail));
}

/** The hosts of `name`, `name:port`, `[IPv6]:port` or `web[01:03]`. */
export function expandHosts(pattern: string): { names: string[]; port?: number } {
  if (isIP(pattern)) return { names: [pattern] };
  const [, hosts = "", digits] = /^(.*?)(?::(\d+))?$/s.exec(pattern) ?? [];
  const names = /^\[.*\]$/.test(hosts) && isIP(hosts.slice(1, -1)) ? [hosts.slice(1, -1)] : expand(hosts);
  if (!names.every((name) => isIP(name) || /^[\p{L}\w][\p{L}\w.@-]*$/u.test(name))) {
    throw new Error("a host must be a name, an address or a pattern such as web[01:03]");
  }
  return { names, port: digits ? Number(digits) : undefined };
}
