// A Roster that is created for machines that are in a cluster already, as after `--replace` or `state delete`.
import { Failure } from "../../common/report";
import { claimMemo } from "../../host/claim/claim";
import { k3sStateOf, startedMemo } from "../../host/k3s/state";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import type { Target } from "../../ssh/target";
import { isRestoring } from "../restore-request";
import type { RosterContext, RosterInputs } from "./roster";

/** It would not know the nodes that the same edit removes, and so could neither refuse nor drain them. */
async function refuseReplacement(machines: Machine[]): Promise<void> {
  const ledgers = await Promise.all(machines.map(ledgerOf));
  if (!ledgers.some((ledger) => claimMemo.read(ledger))) return;
  throw new Failure(
    "The Roster remembers the cluster's nodes, and cannot be replaced. Leave it out of --replace, or run " +
      "`pulumi state untaint` on it. If it was deleted from the state, set k3s:adopt.",
  );
}

/** If the same edit has replaced all servers, a second cluster would be initialized beside the one that the agents are in. */
async function refuseAgentsAlone(machines: Machine[], dataDir: string): Promise<void> {
  const ledgers = await Promise.all(machines.map(ledgerOf));
  const agent = machines[ledgers.findIndex((ledger) => startedMemo.read(ledger)?.role === "agent")];
  if (!agent) return;
  const states = await Promise.all(machines.map((machine) => k3sStateOf(machine, "server", dataDir)));
  if (states.some(({ data }) => data)) return;
  throw new Failure(
    `${agent.name}: it is in a cluster that was found on no listed server, and no second one is initialized. ` +
      "To take it back, list that cluster's servers in k3s:nodes, and do not pause them. Otherwise take this node off the list.",
  );
}

export async function admitNewRoster(listed: Target[], { fixed }: RosterInputs, context: RosterContext): Promise<void> {
  const nodes = listed.filter(({ paused }) => !paused);
  if (isRestoring(nodes)) return;
  const machines = await Promise.all(nodes.map(connect));
  if (Object.keys(context.adopt).length === 0) await refuseReplacement(machines);
  if (fixed.datastore !== "external") await refuseAgentsAlone(machines, context.peers.dataDir);
}
