// Pulumi deletes last, and only if nothing has failed. This update comes just before, to prepare or to refuse.
import * as z from "zod";
import type { Refusal } from "../../common/report";
import { note, progress } from "../../common/report";
import { argumentsFor, refuseDataLoss } from "../../procedures/addons/chart-data";
import { emptyOlm, OLM } from "../../procedures/addons/olm";
import { peers } from "../../procedures/peers";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import type { Bag } from "../../pulumi/provider";
import { defineProvider } from "../../pulumi/provider";

const names = z.array(z.string());

const inputs = z.object({
  cluster: z.string(),
  managed: names,
  external: names,
  /** From `AddonRecord`. */
  departures: z.record(z.string(), z.string()),
  delete: names,
});

const context = z.object({ peers, on: names });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type RemovalsArgs = WithContext<Inputs, Context>;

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

export const removalsProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,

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

  async apply(given, { peers }, previous) {
    const { departures } = given;
    const leaving = Object.keys(departures).filter((name) => departures[name] !== previous?.departures[name]);
    const releases = leaving.filter((name) => name !== OLM);
    if (releases.length > 0) await refuseDataLoss(await findApi(peers), releases, given.delete);
    if (leaving.includes(OLM)) await emptyOlm(await findApi(peers), peers.startTimeout);

    // Without waiting, since what holds them back may be among the objects that Pulumi deletes next.
    for (const title of given.delete.filter((name) => previous && !previous.delete.includes(name))) {
      progress("cluster", `deleting ${title}`);
      const args = ["delete", ...argumentsFor(title), "--ignore-not-found", "--wait=false"];
      await (await findApi(peers)).kubectl(`deleting ${title}`, args);
    }
    return {};
  },
});
