// Remembers how Calico was installed, which decides what may change.
import * as z from "zod";
import type { Refusal } from "../../common/report";
import { Failure } from "../../common/report";
import { existsInKubeSystem } from "../../procedures/addons/in-cluster";
import { peers } from "../../procedures/peers";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import type { Bag } from "../../pulumi/provider";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({ cluster: z.string(), install: z.string(), encapsulation: z.string(), version: z.string() });

const context = z.object({ peers });
const results = z.object({ migrated: z.boolean() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type CalicoArgs = WithContext<Inputs, Context>;
export type CalicoResults = z.output<typeof results>;

const ENCAPSULATION_IS_FIXED =
  "k3s:network.calico.encapsulation takes effect only when the manifest is first installed";

export function calicoRefusals(olds: Bag, news: Bag): Refusal[] {
  const changed = (property: string): boolean => property in olds && olds[property] !== news[property];
  const reasons = {
    install: olds.install === "operator" && "Calico cannot go back from its operator to the manifest.",
    version:
      changed("install") &&
      `Calico migrates only within one version. Stay at ${String(olds.version)} for this \`pulumi up\`, and upgrade in the next.`,
    encapsulation: olds.install === "manifest" && `${ENCAPSULATION_IS_FIXED}; change it back.`,
  };
  return Object.entries(reasons).flatMap(([property, reason]) =>
    reason && changed(property) ? [{ property, reason }] : [],
  );
}

export const calicoProvider = defineProvider<Inputs, CalicoResults, Context>({
  inputs,
  context,
  results,
  check: (olds, news) => ({ refusals: calicoRefusals(olds, news) }),

  async apply(given, { peers }, previous) {
    if (given.install === "manifest") return { migrated: false };
    if (previous?.install !== "operator") {
      return { migrated: await existsInKubeSystem(await findApi(peers), "daemonset/calico-node") };
    }
    if (previous.migrated && previous.encapsulation !== given.encapsulation) {
      throw new Failure(
        `${ENCAPSULATION_IS_FIXED}. Change it back, and set the pools in k3s:network.calico.values instead.`,
      );
    }
    return { migrated: previous.migrated };
  },
});
