// Taking the nodes through the releases in `upgrade.via`. The last step, to the wanted release, is each node's own.
import { parseDocument } from "yaml";
import { compareReleases } from "../../../config/version";
import { allReported, Failure, progress } from "../../common/report";
import type { Source } from "../../host/artifacts/release";
import { resolveRelease } from "../../host/artifacts/release";
import { CONFIG_FILE } from "../../host/k3s/paths";
import type { InstallInputs } from "../../host/k3s/settings";
import { dataDirOf } from "../../host/k3s/settings";
import { hasJoined } from "../../host/k3s/state";
import { stepsBetween, upgradeRefusal } from "../../host/k3s/upgrade-path";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import { sh } from "../../ssh/shell";
import { flagRefusal } from "../node/decide";
import { plannedInstallation } from "../node/installation";
import { installK3s } from "../node/life";
import { observe } from "../node/observe";
import { stageRelease } from "../node/staging";
import { restartIfTokenRotated } from "../node/token";
import type { Peers } from "../peers";
import { memberHealth, runsEtcd } from "../rollout/health";
import { readyServer } from "../rollout/servers";
import { runOf } from "../run";

export interface StepSettings {
  peers: Peers;
  source: Source;
  adopt: boolean;
  waive: string[];
}

interface Route {
  machine: Machine;
  inputs: InstallInputs;
  /** The release that it has. Absent if it has not joined. */
  from?: string;
  /** The release that its Node reports. */
  running?: string;
  steps: string[];
}

/** The node's own resource makes these refusals too, but without a preview it comes only after the steps. */
async function refuseFixedFlags(machine: Machine, { config }: InstallInputs): Promise<void> {
  const live = parseDocument(await machine.ask("reading the config file", sh`cat ${CONFIG_FILE}`));
  const refusal = live.has("token") && flagRefusal(machine.name, live.toJS() as InstallInputs["config"], config);
  if (refusal) throw new Failure(refusal.reason);
}

async function routeOf(inputs: InstallInputs, via: string[], { source, waive }: StepSettings): Promise<Route> {
  const machine = await connect(inputs.node);
  const none = { machine, inputs, steps: [] };
  if (!(await hasJoined(machine))) return none;
  const { version, running, isMidRestart, data } = await observe(await plannedInstallation(machine, inputs, source));
  if (!version) return none;
  // A step that was cut off has put its release in place, and may not have started it.
  const isUnfinished = (isMidRestart || running !== version) && via.includes(version);
  const again = isUnfinished && compareReleases(version, inputs.version) < 0 ? [version] : [];
  const steps = [...again, ...stepsBetween(version, inputs.version, via)];
  if (steps.length === 0) return { ...none, from: version };

  const etcdGate = data === "etcd" && !waive.includes("etcd-patch");
  const reason = upgradeRefusal(version, inputs.version, { etcdGate, via });
  if (reason) throw new Failure(`${machine.name}: it has k3s ${version}, and was left as it is. ${reason}`);
  await refuseFixedFlags(machine, inputs);
  for (const step of steps) await resolveRelease(source, step, machine.facts.architecture, inputs.airgapImages);
  return { machine, inputs, from: version, running, steps };
}

/** Once a server is past the step that a node runs, what was cut off there is a later restart, and not that step. */
function withoutFinishedStep(route: Route, all: Route[]): Route {
  const { running, steps } = route;
  if (!running || running !== steps[0]) return route;
  const isPast = all.some(({ inputs, from }) => inputs.role === "server" && from && compareReleases(from, running) > 0);
  return isPast ? { ...route, steps: steps.slice(1) } : route;
}

/** A rebuilt server rejoins only after the steps, while none of the others may restart without it. */
async function refuseRebuiltServers(routes: Route[], peers: Peers): Promise<void> {
  const servers = routes.filter(({ inputs }) => inputs.role === "server");
  const blank = servers.filter(({ from }) => !from).map(({ machine }) => machine.name);
  if (blank.length === 0 || servers.every(({ steps }) => steps.length === 0)) return;
  const api = await readyServer(peers);
  if (!api || !(await runsEtcd(api, peers))) return;
  const missed = (await memberHealth(api, peers)).find(({ name = "", healthy }) => !healthy && blank.includes(name));
  if (!missed) return;
  const newest = servers
    .flatMap(({ from }) => from ?? [])
    .sort(compareReleases)
    .at(-1);
  throw new Failure(
    `${missed.name}: it must rejoin etcd before the other servers take the steps of k3s:upgrade.via. ` +
      `For one \`pulumi up --refresh\`, set k3s:version to ${newest}.`,
  );
}

async function stage({ machine, inputs }: Route, version: string, source: Source): Promise<void> {
  const release = await resolveRelease(source, version, machine.facts.architecture, inputs.airgapImages);
  await stageRelease(machine, source, version, release, dataDirOf(inputs));
}

/** A server that is past this step would turn away the nodes that take it with a new token. */
async function restartBystanders(routes: Route[], version: string, peers: Peers): Promise<void> {
  for (const { machine, inputs, from, steps } of routes)
    if (inputs.role === "server" && from && !steps.includes(version)) await restartIfTokenRotated(machine, peers);
}

/** All are checked at once, so that one's refusal stops the rest. They restart in listed order, not as fast as they answer. */
async function upgradeServers(servers: Route[], version: string, settings: StepSettings): Promise<void> {
  const upgrades: Promise<unknown>[] = [];
  for (const { machine, inputs } of servers) {
    const restartAfter = Promise.allSettled(upgrades);
    upgrades.push(installK3s(machine, { ...inputs, version }, { ...settings, restartAfter }));
  }
  await allReported(upgrades);
}

/** Each step is a whole upgrade: staged everywhere, then a snapshot, the servers and the agents. */
export async function takeUpgradeSteps(nodes: InstallInputs[], via: string[], settings: StepSettings): Promise<void> {
  const { peers, source } = settings;
  const found = await allReported(nodes.map((inputs) => routeOf(inputs, via, settings)));
  const routes = found.map((route) => withoutFinishedStep(route, found));
  await refuseRebuiltServers(routes, peers);
  const moving = routes.filter(({ steps }) => steps.length > 0);
  for (const version of via) {
    const due = moving.filter(({ steps }) => steps.includes(version));
    if (due.length === 0) continue;
    progress("cluster", `upgrading to ${version}, from k3s:upgrade.via`);
    await allReported(due.map((route) => stage(route, version, source)));
    await restartBystanders(routes, version, peers);
    const servers = due.filter(({ inputs }) => inputs.role === "server");
    const agents = due.filter(({ inputs }) => inputs.role === "agent");
    await upgradeServers(servers, version, settings);
    await allReported(agents.map(({ machine, inputs }) => installK3s(machine, { ...inputs, version }, settings)));
    runOf(peers).upgradeSnapshot = undefined;
  }
  // Each restart has cleared what was staged.
  await allReported(moving.map((route) => stage(route, route.inputs.version, source)));
}
