// Values as Ansible reads them from YAML and from shell words, and placeholders for those that cannot be known here.
import { split } from "shlex";
import type { ScalarTag } from "yaml";
import { AS_LIBYAML, indentContinuations } from "../../../config/loose-yaml";
import { parseYaml } from "../../../config/yaml-file";

/**
 * A value that only Ansible could evaluate stays in its text as a placeholder, so that the rest of a flag string is
 * still translated. The reason travels in hex, which survives shell splitting and YAML.
 */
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
export const HOSTNAME = unknown("depends on the machine's hostname");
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

/** Text that is marked `!unsafe`, and so is not a template. */
export class Verbatim {
  constructor(readonly text: string) {}
}

export const isVaulted = (text: string): boolean => text.trimStart().startsWith("$ANSIBLE_VAULT");

function plain(type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${type}`, default: true, test, resolve };
}

/** Ansible's booleans. A number stays text unless it would be written back the same, so 0644 and 1.30 survive. */
const TAGS: ScalarTag[] = [
  plain("null", /^(?:~|null|Null|NULL)?$/, () => null),
  plain("bool", /^(?:[Yy]es|YES|[Tt]rue|TRUE|[Oo]n|ON)$/, () => true),
  plain("bool", /^(?:[Nn]o|NO|[Ff]alse|FALSE|[Oo]ff|OFF)$/, () => false),
  plain("int", /^(?:0|-?[1-9]\d{0,14})$/, Number),
  { tag: "!vault", resolve: (text) => (isVaulted(text) ? text : unknown("is marked !vault, but is not ciphertext")) },
  { tag: "!unsafe", resolve: (text) => new Verbatim(text) },
];

export function parseAnsibleYaml(source: string, onRepeatedKey: (key: string) => void = () => undefined): unknown {
  const options = { ...AS_LIBYAML, schema: "failsafe", customTags: TAGS, stringKeys: true, logLevel: "error" } as const;
  return parseYaml(indentContinuations(source), options, onRepeatedKey);
}

/** The words of a line, as a shell splits them. YAML may have folded the line break after a backslash into a space. */
export function splitWords(line: string): string[] {
  try {
    return split(line.replace(/(^|\s)\\(\s|$)|\\\n/g, " "));
  } catch (error) {
    throw new Error("a quote is not closed", { cause: error });
  }
}
