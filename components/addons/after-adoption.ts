// Under `adopt`, an addon without a mode is external if it was listed at adoption, and managed if it came later.
// Only the state knows which, so such a cluster's addons wait for `Founding`.
import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../../config/cluster";
import { absentIfUnknown, resultOf } from "../../providers/pulumi/sdk-internals";
import type { AddonModes } from "../../providers/procedures/adoption/addons";
import { addonsOf } from "./catalog";

export function addonModes(cluster: ClusterConfig): AddonModes {
  const externalWith = (adopt: boolean): string[] =>
    addonsOf({ ...cluster, adopt }).flatMap(({ name, mode }) => (mode === "external" ? name : []));
  const external = externalWith(false);
  return { external, unset: externalWith(true).filter((name) => !external.includes(name)) };
}

/** The names of those that came later. Nothing, and so nothing to wait for, when the config alone tells every mode. */
export function laterAddons(cluster: ClusterConfig, founding: pulumi.Resource): Promise<string[]> | undefined {
  if (!cluster.adopt || addonModes(cluster).unset.length === 0) return undefined;
  return absentIfUnknown(resultOf<pulumi.Output<string[]>>(founding, "laterAddons")).then((names) => names ?? []);
}
