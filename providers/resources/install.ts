// k3s on one node.
import * as z from "zod";
import type { Refusal } from "../common/report";
import { source } from "../host/artifacts/release";
import type { InstallInputs, InstallResults, InstallState } from "../host/k3s/settings";
import { installInputs, installResults } from "../host/k3s/settings";
import { upgradeRefusal } from "../host/k3s/upgrade-path";
import { flagRefusal } from "../procedures/node/decide";
import { inspectK3s, installK3s, uninstallK3s } from "../procedures/node/life";
import { peers } from "../procedures/peers";
import type { Effect } from "../common/impact";
import type { Foresight } from "../procedures/preview/k3s-changes";
import { k3sEffects, knownPart, restartingChanges } from "../procedures/preview/k3s-changes";
import { isPlanningRestore, isRestoring } from "../procedures/restore-request";
import { maintenanceRefusal } from "../procedures/rollout/health";
import type { WithContext } from "../pulumi/context";
import { haveReachedNode, nodeProvider } from "../pulumi/node-provider";
import type { WithOutlook } from "../pulumi/preview";
import { doubtsIn, outlookIn } from "../pulumi/preview";
import type { Bag } from "../pulumi/provider";
import { isKnown } from "../pulumi/sdk-internals";

const context = z.object({
  peers,
  source,
  adopt: z.boolean(),
  waive: z.array(z.string()),
  via: z.array(z.string()),
  secretFlags: z.array(z.string()),
  prepFiles: z.array(z.string()),
});

type Context = z.output<typeof context>;
export type InstallArgs = WithContext<InstallInputs, Context> & WithOutlook;

function foresightOf(state: Bag, { via = [], secretFlags = [] }: Partial<Context>): Foresight {
  return { via, secretFlags, isKnown, doubts: doubtsIn(state) };
}

function effects(state: Bag, news: Bag, known: Partial<Context>): Effect[] {
  const wanted = news as InstallInputs;
  if (state.node) return k3sEffects(state as InstallState, wanted, foresightOf(state, known));
  // The Roster speaks for a new node. This one's resource is replaced, or was deleted from the state or destroyed.
  const changes = [{ topic: "repairs", text: "it is set up again, and installed if it has no k3s" }];
  return [{ node: wanted.node.name, type: "may restart", changes }];
}

/** `up` refuses it too, but only when it gets to the server. */
function maintenanceRefusals(olds: Bag, news: Bag, known: Partial<Context>): Refusal[] {
  const [before, after, held] = [olds as InstallInputs, news as InstallInputs, outlookIn(news)?.heldServer];
  if (!held || !olds.node || after.role !== "server") return [];
  const foresight = foresightOf({}, known);
  if (restartingChanges(before, knownPart(before, after, foresight), foresight).length === 0) return [];
  return [{ property: "maintenance", reason: maintenanceRefusal(after.node.name, held) }];
}

function refusals(olds: Bag, news: Bag, { peers, waive, via }: Partial<Context>): Refusal[] {
  const [before, after] = [olds, news] as Partial<InstallInputs>[];
  const name = after?.node?.name ?? "the node";
  if (peers?.refusals) return peers.refusals;
  if (!before?.version || !after?.version || isPlanningRestore()) return [];
  // The node refuses for itself.
  if (!haveReachedNode(olds)) return [];
  if (peers && isRestoring(peers.servers)) return [];
  const ofFlags = flagRefusal(name, before.config ?? {}, after.config ?? {});
  if (ofFlags && isKnown(after.config?.[ofFlags.property])) return [ofFlags];
  const isMember = before.datastore === "etcd";
  const reason = upgradeRefusal(before.version, after.version, {
    etcdGate: isMember && !waive?.includes("etcd-patch"),
    isAgent: after.role === "agent",
    via,
  });
  return reason ? [{ property: "version", reason }] : [];
}

/** An earlier release did not store the URL that a lone node joins by, so there an edit of it cannot be told. */
function hasServerMoved({ follows, role }: Bag, { peers }: Partial<Context>): boolean {
  if (peers?.joinUrl) return follows !== undefined && follows !== peers.joinUrl;
  return role === "agent" && peers?.movedTo !== undefined && follows !== peers.movedTo;
}

export const installProvider = nodeProvider<InstallInputs, InstallResults, Context>({
  inputs: installInputs,
  results: installResults,
  context,
  owns: ["k3s"],
  stage: "k3s",
  isAlwaysRecorded: true,
  check: (olds, news, known) => ({
    refusals: [...refusals(olds, news, known), ...maintenanceRefusals(olds, news, known)],
  }),
  effects,
  outdated: hasServerMoved,
  apply: installK3s,
  inspect: inspectK3s,
  keptUntilApplied: ["version", "airgapImages", "labels", "taints", "datastore", "rotateCertificates"],
  remove: uninstallK3s,
});
