// Gathers what each resource of a cluster will do, and prints it together. Pulumi asks about resources one by one, and
// tells a provider neither that it is a preview nor which resource is the last.
import { redact } from "../common/report";
import type { Effect, Outlook } from "../common/impact";
import { describeImpact, outlook } from "../common/impact";
import { acrossClusters } from "../procedures/run";
import type { Target } from "../ssh/target";

/** The context input that holds an `Outlook`. Only a preview has it. */
const OUTLOOK_KEY = "__outlook";

export interface WithOutlook {
  __outlook?: Outlook;
}

export function outlookIn(news: Record<string, unknown>): Outlook | undefined {
  return outlook.optional().parse(news[OUTLOOK_KEY]);
}

function print(effects: Effect[], about: Outlook): void {
  const prefix = about.cluster === "k3s" || about.alone ? "" : `[${about.cluster}] `;
  for (const line of describeImpact(effects, about)) console.log(redact(prefix + line));
}

function printGathered(cluster: string): void {
  const { previews } = acrossClusters();
  const gathered = previews.get(cluster);
  previews.delete(cluster);
  if (!gathered || describeImpact(gathered.effects, gathered.outlook).length === 0) return;
  const { effects, outlook: about } = gathered;
  const untouched = about.paused.filter((name) => !effects.some(({ node }) => node === name));
  print(
    [...effects, ...untouched.map((node): Effect => ({ node, type: "notice", text: "paused; left alone" }))],
    about,
  );
}

/** For a run whose `--target` or `--exclude` takes the first resource and leaves out the last. */
export function printTheRest(): void {
  for (const cluster of acrossClusters().previews.keys()) printGathered(cluster);
}

/** What comes before the `first` resource or after the `last`, or in a run without them, is printed at once. */
export function foresee(about: Outlook, effects: Effect[], place?: "first" | "last"): void {
  const { previews } = acrossClusters();
  if (place === "first" && !about.alone && !previews.has(about.cluster)) {
    previews.set(about.cluster, { outlook: about, effects: [] });
    if (!process.listeners("exit").includes(printTheRest)) process.on("exit", printTheRest);
  }
  const gathered = previews.get(about.cluster);
  if (!gathered) return print(effects, about);
  gathered.effects.push(...effects);
  if (place === "last") printGathered(about.cluster);
}

/** Why a node may not be as its resource's state says, a few words each. */
export function doubtsIn(state: Record<string, unknown>): string[] {
  return [
    ...((state.drift as string[] | undefined) ?? []),
    ...(state.unfinished ? ["an earlier run did not finish"] : []),
    ...((state.node as Partial<Target> | undefined)?.paused ? ["it gets the changes that it missed"] : []),
  ];
}

/** After a refusal nothing will happen. */
export function dropPreviews(): void {
  acrossClusters().previews.clear();
}
