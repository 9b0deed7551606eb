// The resource that is k3s on one node.
import { SECRET_FLAGS } from "../../config/flags";
import { findForeign } from "../adoption/foreign";
import { takeOver } from "../adoption/take-over";
import { resolveRelease } from "../artifacts/release";
import { askOwnNode, findApi } from "../cluster/api";
import { uncordon } from "../cluster/drain";
import { awaitsGate, passGate } from "../cluster/gate";
import type { KubeNode } from "../cluster/objects";
import type { Peers } from "../cluster/peers";
import { release } from "../ledger/reconcile";
import { observeUnit } from "../ledger/unit";
import type { Bag, Refusal } from "../lifecycle";
import { isKnown } from "../lifecycle";
import { nodeProvider } from "../on-node";
import { unlessUnreachable } from "../remote/login-errors";
import type { Machine } from "../remote/machine";
import { isBeingDeployed } from "../removals";
import { conceal, Failure, note, progress } from "../report";
import { isPlanningRestore, isRestoring, restoreRequest } from "../restore-request";
import { runtimeChangeRefusal } from "../runtime/change-refusal";
import { waitUntil } from "../wait";
import type { InstallInputs, InstallResults, InstallState } from "./inputs";
import { installInputs, installResults } from "./inputs";
import { Installation, installOwner } from "./installation";
import { joinCluster } from "./join";
import { marksPatch } from "./labels";
import { unitOf } from "./layout";
import { kubeletMaySet } from "./render";
import { recover, rollingRestart } from "./restart";
import { stageRelease } from "./staging";
import { hasJoined } from "./standing";
import { upgradeRefusal } from "./upgrade-path";

/** The node's k3s as the inputs describe it. An unchanged release keeps its checksums, and so needs no download. */
export async function plannedInstallation(
  machine: Machine,
  inputs: InstallInputs,
  previous?: InstallState,
): Promise<Installation> {
  const { token, config, version, airgapImages, __source = {} } = inputs;
  conceal(token, ...[...SECRET_FLAGS].map((flag) => config[flag]?.toString()));
  const kept = previous?.version === version && previous.airgapImages === airgapImages ? previous.release : undefined;
  const wanted = kept ?? (await resolveRelease(__source, version, machine.facts.architecture, airgapImages));
  return Installation.of(machine, inputs, wanted);
}

export function stageInstallation({ machine, inputs, release, dataDir }: Installation): Promise<void> {
  return stageRelease(machine, inputs.__source ?? {}, inputs.version, release, dataDir);
}

function ownNode({ machine, claim, dataDir }: Installation): Promise<KubeNode | undefined> {
  return askOwnNode(machine, claim.nodeName, dataDir);
}

function otherVersion(node: KubeNode | undefined, version: string): string[] {
  const running = node?.status.nodeInfo?.kubeletVersion ?? version;
  return running === version ? [] : [`the node runs ${running}`];
}

async function applyMarks({ inputs, claim }: Installation, peers: Peers, previous?: InstallInputs): Promise<void> {
  const api = await findApi(peers);
  const wait = { node: inputs.node.name, what: "its labels and taints", seconds: peers.startTimeout };
  await waitUntil(wait, async () => {
    const node = await api.node(claim.nodeName);
    if (!node) return "its Node does not exist";
    const patch = marksPatch(node, inputs, previous ?? inputs);
    return patch && api.tryPatchNode(claim.nodeName, patch);
  });
}

/** An interrupted run may have left the Node cordoned, or before its gate. */
async function mendInPlace(installation: Installation, peers: Peers, node: KubeNode | undefined): Promise<void> {
  await installation.write({ restarting: false });
  if (node?.spec.unschedulable) await uncordon(await findApi(peers), node.metadata.name);
  if (node && awaitsGate(node)) await passGate(peers, node.metadata.name);
}

async function apply(machine: Machine, inputs: InstallInputs, previous?: InstallState): Promise<InstallResults> {
  const peers = inputs.__peers as Peers;
  const planned = await plannedInstallation(machine, inputs, previous);
  await stageInstallation(planned);
  const [found, node, foreign] = await Promise.all([
    planned.compare(),
    previous && ownNode(planned),
    previous ? undefined : findForeign(machine),
  ]);
  const stale = [...found.stale, ...otherVersion(node, inputs.version)];
  const needsData = inputs.datastore === "etcd" || inputs.datastore === "sqlite";

  const restoring = isRestoring(peers.servers);
  const isOutside = needsData ? !found.data : !found.joined || restoring;
  const rejoining = Boolean(previous?.release) || found.joined || restoring;

  const change = { installation: planned, peers, found, previous };
  if (foreign) await takeOver(planned, peers, foreign);
  else if (isOutside) await joinCluster(planned, peers, { rejoining });
  else if (!found.unit.running || !found.joined) await recover(change);
  else if (stale.length > 0) await rollingRestart(change);
  else await mendInPlace(planned, peers, node);

  // Registration gives a new Node its marks, but for the labels that only an administrator may set.
  const registered = isOutside && !foreign && Object.keys(inputs.labels).every(kubeletMaySet);
  const unchanged = !isOutside && node && !marksPatch(node, inputs, previous ?? inputs);
  const hasMarks = [inputs, previous ?? inputs].some(
    ({ labels, taints }) => Object.keys(labels).length + taints.length > 0,
  );
  if (hasMarks && !registered && !unchanged) await applyMarks(planned, peers, previous);
  return { release: planned.release };
}

async function inspect(machine: Machine, state: InstallState): Promise<string[]> {
  if (!state.release) return [];
  const planned = await plannedInstallation(machine, state, state).catch(unlessUnreachable(undefined));
  if (!planned) return ["k3s is not installed"];
  const [{ joined, unit, stale, untidy }, node] = await Promise.all([planned.compare(), ownNode(planned)]);
  if (!joined) return ["k3s is not installed"];
  const stopped = unit.running
    ? []
    : [`k3s is ${unit.masked ? "masked" : unit.active ? "not getting through its start" : "stopped"}`];
  const marks = node && marksPatch(node, state, state) ? ["the Node's labels or taints differ"] : [];
  return [...stopped, ...stale, ...otherVersion(node, state.version), ...untidy, ...marks];
}

function refusals(olds: Bag, news: Bag): Refusal[] {
  const [before, after] = [olds, news] as Partial<InstallInputs>[];
  const name = after?.node?.name ?? "the node";
  if (!before?.version || !after?.version || isPlanningRestore()) return [];
  if (restoreRequest() && isRestoring(after.__peers?.servers ?? [])) return [];
  const again = `remove ${name} from k3s:nodes, run \`pulumi up\`, and add it again`;
  const runtimeOf = ({ config }: Partial<InstallInputs>): string =>
    [config?.docker, config?.["container-runtime-endpoint"]].join();
  if (runtimeOf(before) !== runtimeOf(after)) return [{ property: "runtime", reason: runtimeChangeRefusal(name) }];
  if (isKnown(after.config?.["agent-token"]) && before.config?.["agent-token"] !== after.config?.["agent-token"]) {
    return [{ property: "agent-token", reason: "k3s cannot change agent-token in a running cluster. Put it back." }];
  }
  const isMember = before.datastore === "etcd";
  if (isMember && isKnown(after.restartOn?.placement) && before.restartOn?.placement !== after.restartOn?.placement) {
    return [{ property: "address", reason: `An etcd member keeps its address and interface: ${again}.` }];
  }
  const reason = upgradeRefusal(before.version, after.version, {
    etcdGate: isMember && !after.__waive?.includes("etcd-patch"),
  });
  return reason ? [{ property: "version", reason }] : [];
}

export const installProvider = nodeProvider<InstallInputs, InstallResults>({
  inputs: installInputs,
  results: installResults,
  check: (olds, news) => ({ refusals: refusals(olds, news) }),
  apply,
  inspect,
  keptWhilePaused: ["version", "airgapImages", "labels", "taints", "datastore", "rotateCertificates"],
  async remove(machine, { node, role, teardown }) {
    // With --continue-on-error, Pulumi gets here although the node was refused its leave. Leaving disables the unit.
    if (isBeingDeployed(node) && (await hasJoined(machine)) && (await observeUnit(machine, unitOf(role))).enabled) {
      throw new Failure(`${node.name}: it has not left the cluster, so it stays installed. Mend the errors above.`);
    }
    progress(node.name, "uninstalling k3s");
    await release(machine, installOwner(node));
    if (teardown.keepData) note(node.name, "data directories are kept, as k3s:removal.keepData asks");
  },
});
