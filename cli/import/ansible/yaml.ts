import type { ScalarTag } from "yaml";
import { parseYaml } from "../../../config/yaml-file";
import { unknown } from "./unknown";

/** Text that is marked `!unsafe`, and so is not a template. */
export class Verbatim {
  constructor(readonly text: string) {}
}

function plain(type: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag: `tag:yaml.org,2002:${type}`, default: true, test, resolve };
}

/** Ansible's booleans. A number stays text unless it would be written back the same, so 0644 and 1.30 survive. */
const TAGS: ScalarTag[] = [
  plain("null", /^(?:~|null|Null|NULL)?$/, () => null),
  plain("bool", /^(?:[Yy]es|YES|[Tt]rue|TRUE|[Oo]n|ON)$/, () => true),
  plain("bool", /^(?:[Nn]o|NO|[Ff]alse|FALSE|[Oo]ff|OFF)$/, () => false),
  plain("int", /^(?:0|-?[1-9]\d{0,14})$/, Number),
  { tag: "!vault", resolve: () => unknown("is encrypted with Ansible Vault") },
  { tag: "!unsafe", resolve: (text) => new Verbatim(text) },
];

export function parseAnsibleYaml(source: string): unknown {
  return parseYaml(source, { schema: "failsafe", customTags: TAGS, stringKeys: true });
}
