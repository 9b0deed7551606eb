// Corefiles as trees, and the server blocks that all of them have.
import { familyOf } from "../../../config/addresses";
import type { ClusterConfig } from "../../../config/cluster";

/** A line's words, and last, if it opens a block, the lines inside. */
export type Directive = (string | number | Directive[])[];

export function renderCorefile(directives: Directive[], depth = 0): string {
  const margin = "  ".repeat(depth);
  const render = (part: Directive[number]): string => {
    if (Array.isArray(part)) return `{\n${renderCorefile(part, depth + 1)}${margin}}`;
    return String(part).includes(" ") ? `"${part}"` : String(part);
  };
  return directives.map((directive) => `${margin}${directive.map(render).join(" ")}\n`).join("");
}

export function server(zone: string, ...directives: Directive[]): Directive {
  return [`${zone}:53`, [["errors"], ...directives]];
}

/** The servers for names outside the cluster. A pod with the node's DNS policy has the node's in this file. */
export function upstreamsOf({ dns }: ClusterConfig): string[] {
  return dns.upstreams.length > 0 ? dns.upstreams : ["/etc/resolv.conf"];
}

function answers(addresses: string[], family: number, type: string): Directive[] {
  const records = addresses
    .filter((address) => familyOf(address) === family)
    .map((address) => ["answer", `{{ .Name }} 30 IN ${type} ${address}`]);
  return records.length > 0 ? [["template", "IN", type, records]] : [];
}

/** The blocks of `dns.redirects` and `dns.zones`, each beginning with `common`. */
export function customServers({ dns }: ClusterConfig, ...common: Directive[]): Directive[] {
  // Other record types get an empty answer; a failure would make resolvers wait and retry.
  const nothingElse = ["template", "ANY", "ANY", [["rcode", "NOERROR"]]];
  return [
    ...Object.entries(dns.redirects).map(([domain, addresses]) =>
      server(domain, ...common, ...answers(addresses, 4, "A"), ...answers(addresses, 6, "AAAA"), nothingElse),
    ),
    ...Object.entries(dns.zones).map(([domain, servers]) =>
      server(domain, ...common, ["cache", 30], ["forward", ".", ...servers]),
    ),
  ];
}
