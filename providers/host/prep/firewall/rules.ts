import { canonicalHost } from "../../../../config/addresses";
import type { SystemInputs } from "../settings";

/** Lets in a port such as `2379-2380/tcp`, everything from a range, or the port from the range. */
export interface Rule {
  port?: string;
  source?: string;
}

export function rulesOf({
  open = [],
  internal = [],
  sources,
  trusted = [],
}: NonNullable<SystemInputs["firewall"]>): Rule[] {
  // Firewalls list a range in its shortest spelling.
  const canonical = (range: string): string => range.replace(/^[^/]+/, canonicalHost);
  return [
    ...open.map((port) => ({ port })),
    ...internal.flatMap((port) => sources?.map((source) => ({ port, source: canonical(source) })) ?? { port }),
    ...trusted.map((source) => ({ source: canonical(source) })),
  ];
}
