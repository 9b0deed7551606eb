// A value that only Ansible could evaluate stays in its text as a placeholder, so that the rest of a flag string is
// still translated. The reason travels in hex, which survives shell splitting and YAML.
const PLACEHOLDER = /\ue000([0-9a-f]*)\ue001/;

export function unknown(why: string): string {
  return `\ue000${Buffer.from(why).toString("hex")}\ue001`;
}

/** Why some part of `value` is unknown, if one is. */
export function whyUnknown(value: unknown): string | undefined {
  const [, hex] = PLACEHOLDER.exec(JSON.stringify(value) ?? "") ?? [];
  return hex === undefined ? undefined : Buffer.from(hex, "hex").toString();
}

// Facts of the machine that the stack file has its own way to ask for.
export const DEFAULT_INTERFACE = unknown("depends on the machine's default interface");
const ADDRESS_OF = "depends on the address of ";

export function addressOf(link: string): string {
  return unknown(ADDRESS_OF + (link === DEFAULT_INTERFACE ? "the default interface" : link));
}

/** The interface whose address `value` stands for. */
export function interfaceOf(value: unknown): string | undefined {
  if (value === addressOf(DEFAULT_INTERFACE)) return DEFAULT_INTERFACE;
  const link = whyUnknown(value)?.slice(ADDRESS_OF.length);
  return link !== undefined && value === addressOf(link) ? link : undefined;
}
