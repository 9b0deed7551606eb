// Pulumi deletes last, and only if nothing has failed. This update comes just before, to prepare or to refuse.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Refusal } from "../../common/report";
import { note, progress } from "../../common/report";
import { argumentsFor, refuseDataLoss } from "../../procedures/addons/chart-data";
import { emptyOlm, OLM } from "../../procedures/addons/olm";
import { peers } from "../../procedures/peers";
import type { Effect } from "../../common/impact";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import type { WithOutlook } from "../../pulumi/preview";
import { foresee, outlookIn } from "../../pulumi/preview";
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
  /** By managed addon, the objects and releases that are deleted when they leave the config. */
  prunable: z.record(z.string(), names).optional(),
});

const context = z.object({
  peers,
  /** The addons in the config, in any mode. */
  on: names,
  /** The objects and releases of those that are not external. */
  objects: names,
});

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type RemovalsArgs = WithContext<Inputs, Context> & WithOutlook;

const listIn = (bag: Bag, key: string): string[] => names.catch([]).parse(bag[key]);

/** In such a run Pulumi forgets what leaves the config, instead of deleting it. */
const changesExternal = (olds: Bag, news: Bag): boolean =>
  "external" in olds && listIn(olds, "external").join() !== listIn(news, "external").join();

/** The addons that this run removes, and the objects that it drops from addons that stay. */
function removedBy(olds: Bag, news: Bag): string[] {
  const [enabled, external, wanted] = [
    listIn(news, "__on"),
    listIn(news, "external"),
    new Set(listIn(news, "__objects")),
  ];
  const objects = inputs.shape.prunable.catch(undefined).parse(olds.prunable) ?? {};
  return listIn(olds, "managed").flatMap((addon) => {
    if (!enabled.includes(addon)) return [addon];
    return external.includes(addon) ? [] : (objects[addon] ?? []).filter((title) => !wanted.has(title));
  });
}

export function removalRefusals(olds: Bag, news: Bag): Refusal[] {
  const removed = changesExternal(olds, news) ? removedBy(olds, news) : [];
  if (removed.length === 0) return [];
  const reason =
    `This edit removes ${removed.join(", ")} and also changes which addons are external. ` +
    "Such a run cannot delete anything from the cluster. Make the two changes in separate runs.";
  return [{ property: "external", reason }];
}

function addonEffects(olds: Bag, news: Bag): Effect[] {
  const named = listIn(news, "delete").filter((title) => "delete" in olds && !listIn(olds, "delete").includes(title));
  const removed = [...removedBy(olds, news), ...named];
  const takenOver = listIn(olds, "external").filter(
    (name) => listIn(news, "__on").includes(name) && !listIn(news, "external").includes(name),
  );
  return Object.entries({ remove: removed, "take over": takenOver })
    .filter(([, addons]) => addons.length > 0)
    .map(([verb, addons]) => ({ node: "addons", type: "notice", text: `${verb} ${addons.join(", ")}` }));
}

export const removalsProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,

  check(olds, news) {
    const handedOver = listIn(news, "external").filter((name) => !listIn(olds, "external").includes(name));
    if (handedOver.length > 0) {
      note(
        "cluster",
        `${handedOver.join(", ")}: the mode is external, so nothing is applied, and objects shown as deleted stay in the cluster`,
      );
    }
    const [refusals, outlook] = [removalRefusals(olds, news), outlookIn(news)];
    if (outlook && refusals.length === 0) foresee(outlook, addonEffects(olds, news));
    return { refusals };
  },

  // State without `prunable` needs no update for it: `check` reads the inputs, which Pulumi saves in any case.
  dormant: (state, news) =>
    !("prunable" in state) &&
    Object.keys(inputs.shape).every((key) => key === "prunable" || isDeepStrictEqual(state[key], news[key])),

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
