// What an edit of the list of nodes does to them. Pure.
import type { RosterInputs } from "../cluster/roster";
import type { Effect } from "../../common/impact";
import { stepsBetween } from "../../host/k3s/upgrade-path";
import { releaseChange } from "./k3s-changes";

type Members = RosterInputs["members"];

interface Settings {
  lost: string[];
  isAdopting: boolean;
  drains: boolean;
  via: string[];
}

export function removalEffect(node: string, { drains, isLost = false, hasOwnMachine = false }: Removal): Effect {
  const steps = isLost ? ["remove it from the cluster, as lost"] : [...(drains ? ["drain"] : []), "leave the cluster"];
  const last = hasOwnMachine ? ["delete the machine with its disks"] : isLost ? [] : ["uninstall"];
  return { node, type: "remove", text: [...steps, ...last].join(", ") };
}

interface Removal {
  drains: boolean;
  isLost?: boolean;
  /** The stack created its machine. */
  hasOwnMachine?: boolean;
}

function arrivals(before: Members, after: Members, { isAdopting }: Settings): Effect[] {
  const added = Object.entries(after).filter(([name, { paused }]) => !(name in before) && !paused);
  return added.map(([node, { role, version }]) => ({
    node,
    type: "install",
    text: isAdopting
      ? `take over k3s where it runs, with a restart, and otherwise install ${version} as ${role}`
      : `install k3s ${version} as ${role}`,
  }));
}

/** An agent that loses touch with all the servers that it knows is restarted. */
export function strandedEffect(node: string): Effect {
  return { node, type: "may restart", changes: [{ topic: "servers", text: "the servers have other addresses" }] };
}

function strandedAgents(before: Members, after: Members): Effect[] {
  const placeOf = ({ ssh, address, interface: link }: Members[string]): string => [ssh.host, address, link].join();
  const servers = Object.entries(before).filter(([, { role }]) => role === "server");
  const oneStays = servers.some(
    ([name, was]) => after[name] && !after[name].paused && placeOf(after[name]) === placeOf(was),
  );
  if (servers.length === 0 || oneStays) return [];
  return Object.entries(after)
    .filter(([name, { role, paused }]) => role === "agent" && !paused && name in before)
    .map(([node]) => strandedEffect(node));
}

/** All nodes take the steps together, also one whose own resources `--exclude` leaves out. */
function upgradeSteps(before: Members, after: Members, { via }: Settings): Effect[] {
  return Object.entries(after).flatMap(([node, { version, paused }]): Effect[] => {
    const from = before[node]?.version;
    if (paused || !from || stepsBetween(from, version, via).length === 0) return [];
    return [{ node, type: "may restart", changes: [releaseChange(from, version, via)] }];
  });
}

export function rosterEffects(before: Members, after: Members, settings: Settings): Effect[] {
  const removals = Object.entries(before)
    .filter(([name]) => !(name in after))
    .map(([name, { instance }]) =>
      removalEffect(name, { ...settings, isLost: settings.lost.includes(name), hasOwnMachine: instance !== undefined }),
    );
  return [
    ...arrivals(before, after, settings),
    ...removals,
    ...strandedAgents(before, after),
    ...upgradeSteps(before, after, settings),
  ];
}

export function maintenanceEffects(before: string[], after: string[]): Effect[] {
  const notices = (names: string[], text: string): Effect[] => names.map((node) => ({ node, type: "notice", text }));
  return [
    ...notices(
      after.filter((name) => !before.includes(name)),
      "drain, and keep cordoned for maintenance",
    ),
    ...notices(
      before.filter((name) => !after.includes(name)),
      "uncordon, after its maintenance",
    ),
  ];
}
