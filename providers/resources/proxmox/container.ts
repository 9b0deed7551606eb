// A node's container, made fit for k3s from its hypervisor.
import { isDeepStrictEqual } from "node:util";
import type { Refusal } from "../../common/report";
import type { Effect } from "../../common/impact";
import type { ContainerContext, ContainerInputs, ContainerResults } from "../../procedures/proxmox/container";
import {
  containerContext,
  containerInputs,
  containerResults,
  inspectContainer,
  prepareContainer,
  restoreContainer,
} from "../../procedures/proxmox/container";
import type { WithContext } from "../../pulumi/context";
import type { WithOutlook } from "../../pulumi/preview";
import { doubtsIn } from "../../pulumi/preview";
import type { Bag } from "../../pulumi/provider";
import { defineProvider, Unfinished } from "../../pulumi/provider";
import { keptWhenReplaced } from "../../pulumi/replacement";
import type { Target } from "../../ssh/target";

export type ContainerArgs = WithContext<ContainerInputs, ContainerContext> & WithOutlook;

/** A hypervisor that is unlisted undoes all that is recorded under its name, and a paused node cannot move its share. */
function check(olds: Bag, news: Bag): { refusals: Refusal[] } {
  const { node, hypervisors } = news as ContainerInputs;
  const unlisted = Object.keys(olds.hypervisors ?? {}).filter((name) => node.paused && !(name in hypervisors));
  const reason = `${node.name} is paused and may be on ${unlisted.join(" or ")}. Keep that in k3s:proxmox.hypervisors until it is back.`;
  return { refusals: unlisted.length > 0 ? [{ property: "hypervisors", reason }] : [] };
}

function hasNewSettings(state: Bag, { settings, isEdited }: Partial<ContainerContext>): boolean {
  if (!settings) return false;
  return state.settings ? !isDeepStrictEqual(state.settings, settings) : isEdited !== false;
}

/** Its lines are always the same, so it restarts only if they are missing, or for new settings. */
function effects(state: Bag, news: Bag, context: Partial<ContainerContext>): Effect[] {
  const { node, vmId } = news as ContainerInputs;
  const reasons = [...doubtsIn(state), ...(hasNewSettings(state, context) ? ["its settings have changed"] : [])];
  const why = state.seen && state.vmId === vmId ? reasons.join(", ") : "it may lack the settings that k3s needs";
  return why && !node.paused
    ? [{ node: node.name, type: "outage", text: "restart the container", why, isCertain: false }]
    : [];
}

const provider = defineProvider<ContainerInputs, ContainerResults, ContainerContext>({
  context: containerContext,
  inputs: containerInputs,
  results: containerResults,
  check,
  effects,
  outdated: hasNewSettings,
  // A revert must still take back the settings and the cordon of a restart that failed.
  apply: (inputs, context, previous) =>
    prepareContainer(inputs, context, previous).catch((error: Error) =>
      Promise.reject(previous ? new Unfinished(error) : error),
    ),
  inspect: inspectContainer,
  remove: restoreContainer,
});

export const containerProvider = keptWhenReplaced("ProxmoxContainer", (bag) => bag.node as Target, provider);
