// From what is wanted and what is observed to one action. Pure.
import { compareReleases, minorOf } from "../../../config/version";
import type { Refusal } from "../../common/report";
import type { Foreign } from "../../host/adoption/foreign";
import type { FlagValues } from "../../host/k3s/host-flags";
import type { InstallInputs } from "../../host/k3s/settings";
import { dataDirOf } from "../../host/k3s/settings";
import { upgradeRefusal } from "../../host/k3s/upgrade-path";
import { runtimeChangeRefusal } from "../../host/runtime/installed";
import type { Observation } from "./observe";

export type Action =
  /** Change nothing, because it could not be done safely. */
  | { type: "refuse"; reason: string }
  /** Take over a k3s that something else installed. */
  | { type: "adopt"; foreign: Foreign }
  /** Enter the cluster with no data. */
  | { type: "join" }
  /** Give etcd the server's new address, if it is the only member. */
  | { type: "move"; from: string }
  /** Start a member whose k3s is down. */
  | { type: "start" }
  /** Drain, restart and wait, in turn with the other nodes. */
  | { type: "restart" }
  /** Change only what needs no restart, and finish what an interrupted run began. */
  | { type: "finish" };

export interface Permissions {
  adopt: boolean;
  /** The checks in `upgrade.waive`. */
  waive: string[];
  restoring: boolean;
}

export function foreignRefusal({ unit }: Foreign): string {
  return `it has a k3s that this stack did not install (${unit}). To take it over, set k3s:adopt. Otherwise uninstall it first.`;
}

/** The flags that k3s cannot change on a node that has run. */
export function flagRefusal(name: string, before: FlagValues, after: FlagValues): Refusal | undefined {
  const runtimeOf = (flags: FlagValues): string => [flags.docker, flags["container-runtime-endpoint"]].join();
  if (runtimeOf(before) !== runtimeOf(after)) return { property: "runtime", reason: runtimeChangeRefusal(name) };
  if (before["agent-token"] === after["agent-token"]) return undefined;
  return { property: "agent-token", reason: "k3s cannot change agent-token in a running cluster. Put it back." };
}

/** Preview asks the same of the version in Pulumi's state, which a failed run or an upgrade by hand leaves behind. */
export function versionRefusal(
  wanted: InstallInputs,
  { version, data }: Pick<Observation, "version" | "data">,
  { waive }: Pick<Permissions, "waive">,
): string | undefined {
  // An agent keeps no data that a newer release could have changed.
  if (!version || (wanted.role === "agent" && compareReleases(wanted.version, version) < 0)) return undefined;
  const reason = upgradeRefusal(version, wanted.version, {
    etcdGate: data === "etcd" && !waive.includes("etcd-patch"),
    isAgent: wanted.role === "agent",
  });
  return (
    reason &&
    `it has k3s ${version}, and was left as it is. ${reason} To keep what it has, set k3s:version to ${version}.`
  );
}

/** Kubernetes lets API servers differ by one minor release. */
function skewRefusal(wanted: InstallInputs, { version, oldestServer }: Observation): string | undefined {
  if (!oldestServer || minorOf(wanted.version) - minorOf(oldestServer) <= 1) return undefined;
  return (
    `it was left as it is, because another server still runs ${oldestServer}, too far behind ${wanted.version}. ` +
    `To finish the earlier upgrade first, set k3s:version to ${version}, and leave no server paused.`
  );
}

/** Why a node without data may not enter a cluster whose servers run these releases. */
export function joinRefusal(wanted: InstallInputs, servers: string[], waive: string[]): string | undefined {
  const inOrder = [...servers].sort(compareReleases);
  const [oldest, newest] = [inOrder[0], inOrder.at(-1)];
  if (!oldest || !newest) return undefined;
  const refusal = (release: string, reason: string): string =>
    `it has not joined, because a server runs ${release}. ${reason} To join as the cluster is, set k3s:version to ${release}.`;
  if (wanted.role === "agent") {
    const isAhead = minorOf(wanted.version) > minorOf(newest);
    return isAhead ? refusal(newest, `An agent cannot be on the later minor release ${wanted.version}.`) : undefined;
  }
  const etcdGate = wanted.datastore === "etcd" && !waive.includes("etcd-patch");
  const reason = upgradeRefusal(oldest, wanted.version, { etcdGate });
  return reason && refusal(oldest, reason);
}

function datastoreRefusal({ datastore }: InstallInputs, { data }: Observation): string | undefined {
  if (data !== "etcd" || datastore !== "sqlite") return undefined;
  return "k3s:datastore is sqlite, but the live value is etcd and k3s has no way back. Set k3s:datastore to etcd.";
}

function tokenRefusal(wanted: InstallInputs, { otherTokenIn, isTokenAhead }: Observation): string | undefined {
  if (!otherTokenIn && isTokenAhead)
    return (
      "the cluster has another token than the stack file. Run `pulumi up` without --target or --exclude. " +
      `If you did, the state is out of date. Set k3s:token to the one in ${dataDirOf(wanted)}/server/token on a server.`
    );
  if (!otherTokenIn) return undefined;
  return (
    `the token was rotated, by hand or by a run that was cut off, and k3s would not start with the stack's. Set k3s:token to the one in ${otherTokenIn} ` +
    "there. If the stack's token is the newer one, delete that file instead."
  );
}

function addressRefusal({ lostAddress }: Observation): string | undefined {
  if (!lostAddress) return undefined;
  return (
    `the machine no longer has ${lostAddress}, which etcd needs. Give it that address again. Or, if it is the only server, ` +
    "set the node's address to the new one. With other servers, remove the node, run `pulumi up`, and add it again."
  );
}

export function decide(wanted: InstallInputs, observed: Observation, permissions: Permissions): Action {
  const { foreign, data, joined, unit, stale } = observed;
  if (foreign)
    return permissions.adopt ? { type: "adopt", foreign } : { type: "refuse", reason: foreignRefusal(foreign) };

  const keepsData = wanted.datastore === "etcd" || wanted.datastore === "sqlite";
  const isMember = keepsData ? data !== undefined : joined && !permissions.restoring;
  if (!isMember) return { type: "join" };

  const reason =
    versionRefusal(wanted, observed, permissions) ??
    skewRefusal(wanted, observed) ??
    datastoreRefusal(wanted, observed) ??
    tokenRefusal(wanted, observed) ??
    addressRefusal(observed);
  if (reason) return { type: "refuse", reason };
  if (observed.movesFrom) return { type: "move", from: observed.movesFrom };
  if (!unit.running) return { type: "start" };
  return { type: stale.length > 0 || !joined ? "restart" : "finish" };
}
