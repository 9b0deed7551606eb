// One look at a node's k3s, which `up` and `refresh` both decide from. It changes nothing.
import { passwordOf } from "../../../config/k3s-conventions";
import { compareReleases, minorOf } from "../../../config/version";
import { progress } from "../../common/report";
import type { Foreign } from "../../host/adoption/foreign";
import { findForeign } from "../../host/adoption/foreign";
import { stagedPath } from "../../host/artifacts/stage";
import { lostAddresses } from "../../host/claim/claim";
import { CONFIG_FILE } from "../../host/k3s/paths";
import type { InstallInputs, InstallState } from "../../host/k3s/settings";
import { hasJoined, installedVersion } from "../../host/k3s/state";
import { Api, askOwnNode } from "../../kubernetes/api";
import { isCordonedByUs } from "../../kubernetes/drain";
import type { LabelsAndTaints } from "../../kubernetes/labels";
import { labelsPatch } from "../../kubernetes/labels";
import { isInMaintenance } from "../../kubernetes/maintenance";
import type { KubeNode } from "../../kubernetes/objects";
import { conditionOf, releaseOf } from "../../kubernetes/objects";
import { sh } from "../../ssh/shell";
import type { Peers } from "../peers";
import { awaitsGate } from "../rollout/gate";
import type { Comparison, Installation } from "./installation";
import { addressToLeave } from "./member-address";
import { findRotatedToken, tokenOverride } from "./token";

export interface Observation extends Comparison {
  /** The newest release that may have run on its data. It counts for more than the one in Pulumi's state. */
  version?: string;
  /** The release that its Node reports, while k3s runs. */
  running?: string;
  /** Its binary is missing or broken, and with it kubectl. */
  lacksBinary?: boolean;
  /** The Node as its own kubelet sees it. Absent while the API is away. */
  node?: KubeNode;
  /** A k3s that something else installed. */
  foreign?: Foreign;
  /** The file with the cluster's token, if a rotation has made that another than the wanted one. */
  otherTokenIn?: string;
  /** The wanted token is new, and no server has been given it. */
  isTokenAhead?: boolean;
  /** The oldest release of a Ready server. It is asked for only before a server's minor upgrade. */
  oldestServer?: string;
  /** The address that etcd has for it, if that is not the wanted one. */
  movesFrom?: string;
  /** An etcd member's wanted address, if the machine does not have it. */
  lostAddress?: string;
}

export async function observe(installation: Installation): Promise<Observation> {
  const { machine, inputs, claim, dataDir } = installation;
  const joined = await hasJoined(machine);
  const [comparison, installed, answer, foreign, rotated, override] = await Promise.all([
    installation.compare(),
    installedVersion(machine),
    joined ? askOwnNode(machine, claim.nodeName, dataDir) : undefined,
    findForeign(machine),
    joined && inputs.role === "server" ? findRotatedToken(machine, dataDir) : undefined,
    // A rollback leaves an agent on the rotated token, whatever its config file says.
    inputs.role === "agent" ? tokenOverride(machine) : undefined,
  ]);
  const lacksBinary = joined && !installed;
  const staged = sh`${stagedPath(installation.release.binary.sha256)}`;
  // k3s unpacks itself when it runs, which must not follow an uninstall that was cut off.
  const node =
    lacksBinary && comparison.unit.running ? await askOwnNode(machine, claim.nodeName, dataDir, staged) : answer;
  const reported = releaseOf(node);
  const running = comparison.unit.running ? reported : undefined;
  // The Node may not tell the release just after a restart, or when k3s runs under another name, as it does
  // after a start without its config file.
  const isSilent = node && conditionOf(node, "Ready")?.status === "Unknown";
  const isOldNews = comparison.isMidRestart || isSilent || comparison.stale.some((why) => why.startsWith(CONFIG_FILE));
  const candidates = isOldNews ? [running, installed] : [running ?? installed];
  // An older binary that was put there by hand does not make the data any older.
  if (comparison.wasStartedAsWanted) candidates.push(inputs.version);
  const [newest] = candidates.filter((each) => each !== undefined).sort((a, b) => compareReleases(b, a));

  const otherRelease = reported && reported !== inputs.version ? [`the node runs ${reported}`] : [];
  const otherToken = rotated || override ? ["the token has been rotated since k3s was started"] : [];
  const stale = [...comparison.stale, ...otherRelease, ...otherToken];
  const otherTokenIn = rotated?.password === passwordOf(inputs.token) ? undefined : rotated?.path;

  const address = comparison.data === "etcd" && !foreign ? claim.addresses[0] : undefined;
  const [movesFrom, [lostAddress]] = await Promise.all([
    address && addressToLeave(machine, address, { node, isEdited: !joined || comparison.stale.length > 0 }),
    lostAddresses(machine, address ? [address] : []),
  ]);
  return {
    ...comparison,
    stale,
    version: newest ?? comparison.startedVersion,
    running,
    lacksBinary,
    node,
    foreign,
    otherTokenIn,
    movesFrom,
    lostAddress,
  };
}

/** Why a running server's API could not show its Node, as when etcd has no quorum. */
export async function silentApi(
  { machine, inputs, claim }: Installation,
  { joined, unit, node }: Observation,
): Promise<string | undefined> {
  const isSilent = inputs.role === "server" && joined && unit.running && !node;
  return isSilent ? new Api(machine, claim).obstacle() : undefined;
}

/** Whether k3s is about to change its release. */
export function isUpgrade(wanted: InstallInputs, { running, version }: Observation): boolean {
  return (running ?? version ?? wanted.version) !== wanted.version;
}

export function isMinorUpgrade(wanted: InstallInputs, { version }: Observation): boolean {
  return version !== undefined && minorOf(wanted.version) > minorOf(version);
}

/** What differs from `wanted`, one sentence each. */
export function driftIn(observed: Observation, wanted: InstallInputs, ours: LabelsAndTaints = wanted): string[] {
  const { joined, unit, stale, untidy, node, movesFrom, lostAddress } = observed;
  if (!joined) return ["k3s is not installed"];
  const state = unit.masked ? "masked" : unit.active ? "stuck starting" : "stopped";
  return [
    ...(unit.running ? [] : [`k3s is ${state}`]),
    ...stale,
    ...untidy,
    ...(movesFrom ? [`it has not finished moving from ${movesFrom}`] : []),
    ...(lostAddress ? [`the machine no longer has the address ${lostAddress}`] : []),
    ...(node && labelsPatch(node, wanted, ours) ? ["the Node's labels or taints differ"] : []),
    ...(node && isCordonedByUs(node) ? ["an interrupted run left the Node cordoned"] : []),
    ...(node && isInMaintenance(node) ? ["the Node is still cordoned for maintenance"] : []),
    ...(node && awaitsGate(node) ? ["the Node has not passed k3s:upgrade.gate"] : []),
  ];
}

/** What an action on a node's k3s starts from. */
export interface NodeChange {
  installation: Installation;
  observed: Observation;
  peers: Peers;

  /** What last succeeded on the node. */
  previous?: InstallState;
}

export async function noteOverrides(installation: Installation): Promise<void> {
  const { name } = installation.machine;
  for (const text of await installation.overrides()) progress(name, `note: ${text}, whatever the stack file says`);
}
