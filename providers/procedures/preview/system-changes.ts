// What an edit of a node's preparation does to it. Pure.
import { isDeepStrictEqual } from "node:util";
import type { Mount } from "../../../config/sections/mounts";
import type { SystemInputs } from "../../host/prep/settings";
import type { Effect } from "../../common/impact";

/** The inputs that have the name of their key in `prep`. */
const KEYS = ["packages", "modules", "files", "services", "timezone", "ntp", "iptables", "firewall"] as const;

function mountEffects(node: string, before: Mount[], after: Mount[], isInDoubt: boolean): Effect[] {
  const drain = (text: string, isCertain: boolean): Effect => ({ node, type: "drain", text, isCertain });
  const live = (text: string): Effect => ({ node, type: "live", changes: [{ topic: "mounts", text }] });
  const removed = before.filter(({ path }) => !after.some((mount) => mount.path === path));
  const edited = after.flatMap(({ path, source, options, format }) => {
    const was = before.find((mount) => mount.path === path);
    const formats =
      format && (!was?.format || was.source !== source) ? [live(`${source} is formatted if it is blank`)] : [];
    if (!was) return [live(`mount ${path} added`), ...formats];
    if (!isDeepStrictEqual(was.options, options)) return [drain(`remount ${path}`, true), ...formats];
    // Only the node can tell another disk from another name for the same one.
    return [...(was.source === source ? [] : [drain(`remount ${path}, from ${source}`, false)]), ...formats];
  });
  return [
    ...removed.map(({ path }) => drain(`unmount ${path}`, true)),
    ...edited,
    ...(isInDoubt && after.length > 0 ? [drain("remount what is not as the stack file says", false)] : []),
  ];
}

export function systemEffects(before: Partial<SystemInputs>, after: SystemInputs, doubts: string[] = []): Effect[] {
  const node = after.node.name;
  const edited = before.node ? KEYS.filter((key) => !isDeepStrictEqual(before[key], after[key])) : [];
  const changes = edited.map((key) => ({ topic: "preparation", text: `prep.${key} changed` }));
  const effects: Effect[] = [{ node, type: "live", changes }];
  if (before.node) effects.push(...mountEffects(node, before.mounts ?? [], after.mounts ?? [], doubts.length > 0));
  if (after.reboot === "auto")
    effects.push({ node, type: "outage", text: "reboot", why: "prep.reboot is auto", isCertain: false });
  return effects;
}
