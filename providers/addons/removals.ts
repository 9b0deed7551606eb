// Pulumi deletes last, and only if nothing has failed. This update comes just before, to prepare or to refuse.
import * as z from "zod";
import type { Bag, Refusal } from "../lifecycle";
import { defineProvider } from "../lifecycle";
import { note, progress } from "../report";
import { argumentsFor, refuseDataLoss } from "./chart-data";
import { apiOf, inCluster } from "./in-cluster";
import { emptyOlm } from "./olm";
import { OLM } from "./record";

const names = z.array(z.string());

const inputs = z.object({
  ...inCluster,
  managed: names,
  external: names,
  /** From `AddonRecord`. */
  departures: z.record(z.string(), z.string()),
  delete: names,
  __on: names.optional(),
});

export type RemovalsInputs = z.output<typeof inputs>;

const listIn = (bag: Bag, key: string): string[] => names.catch([]).parse(bag[key]);

/** In such a run Pulumi forgets what leaves the config, instead of deleting it. */
const changesCustody = (olds: Bag, news: Bag): boolean =>
  "external" in olds && listIn(olds, "external").join() !== listIn(news, "external").join();

export function removalRefusals(olds: Bag, news: Bag): Refusal[] {
  const removed = listIn(olds, "managed").filter((name) => !listIn(news, "__on").includes(name));
  if (removed.length === 0 || !changesCustody(olds, news)) return [];
  const reason =
    `This edit removes ${removed.join(", ")} and also changes which addons are external, ` +
    "and such a run deletes nothing. Make the two changes in separate runs.";
  return [{ property: "external", reason }];
}

export const removalsProvider = defineProvider<RemovalsInputs>({
  inputs,

  check(olds, news) {
    const handed = listIn(news, "external").filter((name) => !listIn(olds, "external").includes(name));
    if (handed.length > 0) {
      note(
        "cluster",
        `${handed.join(", ")}: external, so nothing is applied, and objects shown as deleted stay in the cluster`,
      );
    }
    return { refusals: removalRefusals(olds, news) };
  },

  async apply(given, previous) {
    const { departures, __peers } = given;
    const leaving = Object.keys(departures).filter((name) => departures[name] !== previous?.departures[name]);
    const releases = leaving.filter((name) => name !== OLM);
    if (releases.length > 0) await refuseDataLoss(await apiOf(given), releases, given.delete);
    if (leaving.includes(OLM)) await emptyOlm(await apiOf(given), __peers?.startTimeout ?? 300);

    // Without waiting, since what holds them back may be among the objects that Pulumi deletes next.
    for (const title of given.delete.filter((name) => previous && !previous.delete.includes(name))) {
      progress("cluster", `deleting ${title}`);
      const args = ["delete", ...argumentsFor(title), "--ignore-not-found", "--wait=false"];
      await (await apiOf(given)).kubectl(`deleting ${title}`, args);
    }
    return {};
  },
});
