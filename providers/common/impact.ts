// What a run will do to the nodes, in a few lines. Pure.
import * as z from "zod";

/** What the wording depends on. The program passes it only in a preview. */
export const outlook = z.object({
  /** The component's name. */
  cluster: z.string(),
  /** Set for a node that is installed without a `Cluster`. */
  alone: z.boolean().optional(),
  servers: z.array(z.string()),
  paused: z.array(z.string()),
  /** The server that is in maintenance. */
  heldServer: z.string().optional(),
  drains: z.boolean(),
  batch: z.number(),
});

export type Outlook = z.output<typeof outlook>;

export interface Change {
  /** Such as "labels". It stands for the text when there would be too many lines. */
  topic: string;
  text: string;
}

export type Effect = { node: string } & (
  | { type: "restart"; changes: Change[]; snapshots: number }
  /** Only the node can tell whether it must restart. One that `isFallback` is left out beside another restart. */
  | { type: "may restart"; changes: Change[]; isFallback?: true }
  | { type: "live"; changes: Change[] }
  /** The machine goes down, or may. */
  | { type: "outage"; text: string; why: string; isCertain: boolean }
  /** Its pods leave, and k3s keeps running. */
  | { type: "drain"; text: string; isCertain: boolean }
  /** It comes or goes, which says all. */
  | { type: "install" | "remove"; text: string }
  | { type: "notice"; text: string }
);

const MOST_LINES = 20;

function restartWords(isServer: boolean, together: number, { drains, batch }: Outlook): string {
  const pace = isServer || batch === 1 ? "one at a time" : `${batch} at a time`;
  return `${drains ? "drain and " : ""}restart ${together > 1 ? pace : "k3s"}`;
}

/** Stands for `restartWords`, which depend on how many nodes share the line. */
const RESTART = "\0";

function k3sClause(effects: Effect[], { drains }: Outlook, isBrief: boolean): string[] {
  const changes = effects.flatMap((effect) => ("changes" in effect ? effect.changes : []));
  if (changes.length === 0) return [];
  const why = [...new Set(changes.map(({ topic, text }) => (isBrief ? topic : text)))].join(", ");
  const restart = effects.find((effect) => effect.type === "restart");
  if (restart) {
    const snapshot = ["", "snapshot, then "][restart.snapshots] ?? "at each step, snapshot, then ";
    return [`${snapshot}${RESTART}: ${why}`];
  }
  if (effects.some(({ type }) => type === "may restart"))
    return [`may ${drains ? "drain and " : ""}restart k3s: ${why}`];
  return [effects.some(({ type }) => type === "outage") ? why : `${why}; no restart`];
}

function withoutNeedlessFallback(effects: Effect[]): Effect[] {
  const others = effects.filter((effect) => !("isFallback" in effect));
  return others.some(({ type }) => type === "restart" || type === "may restart") ? others : effects;
}

function fateOf(effects: Effect[], outlook: Outlook, isBrief: boolean): string {
  const whole = effects.find((effect) => effect.type === "install" || effect.type === "remove");
  if (whole && "text" in whole) return whole.text;
  const clauses = effects.flatMap((effect) => {
    if (effect.type === "notice") return [effect.text];
    if (effect.type !== "drain" && effect.type !== "outage") return [];
    const action = `${effect.isCertain ? "" : "may "}${outlook.drains ? "drain and " : ""}${effect.text}`;
    return [effect.type === "outage" ? `${action}: ${effect.why}` : action];
  });
  return [...new Set([...clauses, ...k3sClause(effects, outlook, isBrief)])].join("; ");
}

function nodeLines(effects: Effect[], outlook: Outlook, isBrief: boolean): string[] {
  const isServer = (node: string): boolean => outlook.servers.includes(node);
  const fates = [...Map.groupBy(effects, ({ node }) => node)]
    .map(([node, own]) => ({ node, fate: fateOf(withoutNeedlessFallback(own), outlook, isBrief) }))
    .filter(({ fate }) => fate !== "")
    .sort(
      (a, b) =>
        Number(isServer(b.node)) - Number(isServer(a.node)) || a.node.localeCompare(b.node, "en", { numeric: true }),
    );
  // Servers and agents restart at different paces.
  const shared = Map.groupBy(fates, ({ node, fate }) => `${fate.includes(RESTART) && isServer(node)} ${fate}`);
  return [...shared.values()].map((group) => {
    const { node, fate } = group[0] as (typeof fates)[number];
    const words = fate.replace(RESTART, restartWords(isServer(node), group.length, outlook));
    return `${group.map((each) => each.node).join(", ")}: ${words}`;
  });
}

function apiLines(effects: Effect[], { servers, alone }: Outlook): string[] {
  const [only, ...others] = servers;
  const own = effects.filter(({ node }) => node === only);
  if (alone || others.length > 0 || own.some(({ type }) => type === "install")) return [];
  if (own.some((effect) => effect.type === "restart" || (effect.type === "outage" && effect.isCertain)))
    return [`The API is down while ${only} restarts, because it is the only server.`];
  if (own.some(({ type }) => type === "may restart" || type === "outage"))
    return [`The API is down if ${only} restarts, because it is the only server.`];
  return [];
}

/** Nodes with the same fate share a line. */
export function describeImpact(effects: Effect[], outlook: Outlook): string[] {
  const detailed = nodeLines(effects, outlook, false);
  const lines = detailed.length > MOST_LINES ? nodeLines(effects, outlook, true) : detailed;
  return [...lines, ...apiLines(effects, outlook)];
}
