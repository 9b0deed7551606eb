// k3s on one node.
import * as z from "zod";
import type { Refusal } from "../common/report";
import { source } from "../host/artifacts/release";
import type { InstallInputs, InstallResults } from "../host/k3s/settings";
import { installInputs, installResults } from "../host/k3s/settings";
import { upgradeRefusal } from "../host/k3s/upgrade-path";
import { runtimeChangeRefusal } from "../host/runtime/installed";
import { inspectK3s, installK3s, uninstallK3s } from "../procedures/node/life";
import { peers } from "../procedures/peers";
import { isPlanningRestore, isRestoring } from "../procedures/restore-request";
import type { WithContext } from "../pulumi/context";
import { nodeProvider } from "../pulumi/node-provider";
import type { Bag } from "../pulumi/provider";
import { isKnown } from "../pulumi/sdk-internals";

const context = z.object({ peers, source, adopt: z.boolean(), waive: z.array(z.string()) });

type Context = z.output<typeof context>;
export type InstallArgs = WithContext<InstallInputs, Context>;

function refusals(olds: Bag, news: Bag, { peers, waive }: Partial<Context>): Refusal[] {
  const [before, after] = [olds, news] as Partial<InstallInputs>[];
  const name = after?.node?.name ?? "the node";
  if (peers?.refusals) return peers.refusals;
  if (!before?.version || !after?.version || isPlanningRestore()) return [];
  if (peers && isRestoring(peers.servers)) return [];
  const runtimeOf = ({ config }: Partial<InstallInputs>): string =>
    [config?.docker, config?.["container-runtime-endpoint"]].join();
  if (runtimeOf(before) !== runtimeOf(after)) return [{ property: "runtime", reason: runtimeChangeRefusal(name) }];
  if (isKnown(after.config?.["agent-token"]) && before.config?.["agent-token"] !== after.config?.["agent-token"]) {
    return [{ property: "agent-token", reason: "k3s cannot change agent-token in a running cluster. Put it back." }];
  }
  const isMember = before.datastore === "etcd";
  const reason = upgradeRefusal(before.version, after.version, {
    etcdGate: isMember && !waive?.includes("etcd-patch"),
    isAgent: after.role === "agent",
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
  check: (olds, news, known) => ({ refusals: refusals(olds, news, known) }),
  outdated: hasServerMoved,
  apply: installK3s,
  inspect: inspectK3s,
  keptUntilApplied: ["version", "airgapImages", "labels", "taints", "datastore", "rotateCertificates"],
  remove: uninstallK3s,
});
