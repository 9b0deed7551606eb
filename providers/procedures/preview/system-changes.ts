// What an edit of a node's preparation does to it. Pure.
import { isDeepStrictEqual } from "node:util";
import type { SystemInputs } from "../../host/prep/settings";
import type { Effect } from "../../common/impact";

/** The inputs that have the name of their key in `prep`. */
const KEYS = ["packages", "modules", "files", "services", "iptables", "firewall"] as const;

export function systemEffects(before: Partial<SystemInputs>, after: SystemInputs): Effect[] {
  const node = after.node.name;
  const edited = before.node ? KEYS.filter((key) => !isDeepStrictEqual(before[key], after[key])) : [];
  const changes = edited.map((key) => ({ topic: "preparation", text: `prep.${key} changed` }));
  const effects: Effect[] = [{ node, type: "live", changes }];
  if (after.reboot === "auto")
    effects.push({ node, type: "outage", text: "reboot", why: "prep.reboot is auto", isCertain: false });
  return effects;
}
