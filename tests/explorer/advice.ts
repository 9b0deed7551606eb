// A user who does what the messages say, and nothing else.
import { isDeepStrictEqual } from "node:util";
import { minorOf } from "../../config/version";
import type { Setting } from "./edits";
import { FIXED, roleOf, VERSIONS } from "./edits";
import type { Config, Ground } from "./ground";
import { Violation } from "./invariants";
import type { Model } from "./model";
import { valueAt } from "./model";
import type { Verb } from "./steps";

export interface User {
  model: Model;
  ground: Ground;
  verb: Verb;
  /** For the runs from now until one succeeds. */
  refresh?: boolean;
  env?: Record<string, string>;
  /** The stack file to go back to after that. */
  postponed?: Config;
  /** The advice that has been taken, each with its problem. */
  tried: Set<string>;
}

/** Gives false if the advice cannot be taken, or has been. */
type Response = (user: User, ...captured: string[]) => boolean | Promise<boolean>;

function change({ model }: User, key: string, value: unknown): boolean {
  const before = model.config;
  model.edit([[key, value]]);
  return !isDeepStrictEqual(before, model.config);
}

const any = (changes: boolean[]) => changes.includes(true);

const latestOf = (minor: string) => VERSIONS.findLast((each) => each.startsWith(minor));

function setVersion(user: User, version: string): boolean {
  const unpinned = user.model.listed.map((name) => change(user, `nodes.${name}.version`, null));
  return any([change(user, "version", version), ...unpinned]);
}

/** Takes the agents through the minor release between theirs and the servers'. */
function catchAgentsUp(user: User, minor: string): boolean {
  const { config, listed, sight } = user.model;
  const version = latestOf(minor);
  const runs = (name: string) => minorOf(sight.machines[name].running?.release ?? version);
  if (!listed.some((name) => roleOf(name) === "server" && runs(name) > minorOf(version))) return false;
  const agents = listed.filter((name) => roleOf(name) === "agent");
  if (!any(agents.map((name) => change(user, `nodes.${name}.version`, version)))) return false;
  user.postponed ??= config;
  return true;
}

/** Going back is no choice once a server has the release, which an older state does not know. */
function listSteps(user: User, version: string, steps: string): boolean {
  const isReached = [...user.model.minors.values()].includes(minorOf(version));
  // A run that was killed may have put it in place without starting it.
  const isSaidToBe = [...user.tried].some((problem) => problem.includes(`it has k3s ${version}`));
  return (isReached || isSaidToBe) && change(user, "upgrade.via", steps.split(", "));
}

function postponeEdit(user: User, key: string): boolean {
  const { config, deployed, earlier = deployed } = user.model;
  if (![deployed, earlier].some((before) => change(user, key, valueAt(before, key) ?? null))) return false;
  user.postponed ??= config;
  return true;
}

function putBack(user: User, key: string, value: string): boolean {
  if (key === "datastore") return change(user, "datastore.type", value);
  const [section] = key.split(".");
  const isMeant = (each: Setting) => String(each.value) === value && each.key.startsWith(section);
  const meant = FIXED.find(isMeant);
  if (meant) return change(user, meant.key, meant.value);
  return any(FIXED.filter((each) => each.key.startsWith(section)).map((each) => change(user, each.key, null)));
}

/** To none, or else to what was deployed. */
function putInterfacesBack(user: User): boolean {
  const keys = user.model.listed.map((name) => `nodes.${name}.interface`);
  const setAll = (valueOf: (key: string) => unknown) => any(keys.map((key) => change(user, key, valueOf(key))));
  return setAll(() => null) || setAll((key) => valueAt(user.model.deployed, key) ?? null);
}

function setRefresh(user: User, refresh: boolean): boolean {
  const before = user.refresh;
  user.refresh = refresh;
  return before !== refresh;
}

async function takeToken(user: User, name: string, path: string): Promise<boolean> {
  const [, token] = /([\w-]+)"?\s*$/.exec(await user.ground.read(name, path));
  return change(user, "token", token);
}

function pinHostKey(user: User, name: string): boolean {
  return any([
    change(user, `nodes.${name}.ssh.hostKey`, user.model.sight.machines[name].hostKey),
    setRefresh(user, false),
  ]);
}

function removeAsLost(user: User, name: string): boolean {
  return !user.model.listed.includes(name) && change(user, "removal.lost", [name]);
}

function abandonEdits({ model }: User): boolean {
  const before = model.config;
  model.config = model.deployed;
  return !isDeepStrictEqual(before, model.config);
}

function listAgain(user: User, names: string[]): boolean {
  const { config, deployed } = user.model;
  const list = (name: string) => {
    const { paused: _paused, maintenance: _maintenance, ...entry } = deployed.nodes[name] ?? { role: roleOf(name) };
    return change(user, `nodes.${name}`, entry);
  };
  if (!any(names.map(list))) return false;
  // Any number of servers will do for now.
  change(user, "datastore.allowEvenServers", true);
  user.postponed ??= config;
  return true;
}

function adoptThrough(user: User, names: string): boolean {
  return any([change(user, "adopt", true), listAgain(user, names.split(", "))]);
}

/** Pulumi's own advice. An adopted cluster is protected too, until it may be destroyed. */
function liftProtection(user: User): boolean {
  const { config } = user.model;
  if (!any([change(user, "protect", null), config.adopt && change(user, "removal.destroyAdopted", true)])) return false;
  user.postponed ??= config;
  return true;
}

function postponeRemovals(user: User): boolean {
  const { machines } = user.model.sight;
  return listAgain(
    user,
    Object.keys(machines).filter((name) => machines[name].service !== "absent"),
  );
}

/** The servers that it was to replace have to be listed, to get the change. */
function postponeServer(user: User, name: string): boolean {
  const { config } = user.model;
  postponeRemovals(user);
  if (!change(user, `nodes.${name}`, null)) return false;
  change(user, "datastore.allowEvenServers", true);
  user.postponed ??= config;
  return true;
}

function removeAndAdd(user: User, name: string): boolean {
  const { config } = user.model;
  if (!change(user, `nodes.${name}`, null)) return false;
  change(user, "removal.lost", [name]);
  change(user, "datastore.allowEvenServers", true);
  user.postponed ??= config;
  return true;
}

async function deleteNode({ model, ground }: User, name: string): Promise<boolean> {
  const [server] = Object.entries(model.sight.machines).find(([, { data, running }]) => data && running) ?? [];
  return server !== undefined && (await ground.sh(server, `k3s kubectl delete node ${name} --wait=false`)).status === 0;
}

async function unprotect({ ground }: User): Promise<boolean> {
  return ground.editState("unprotect");
}

async function giveAddress({ model, ground }: User, name: string, to: string): Promise<boolean> {
  if (model.sight.machines[name].address === to) return false;
  await ground.act(name, { what: "renumber", to });
  model.sight = await ground.look();
  return true;
}

function pauseForNow(user: User, names: string): boolean {
  const { config } = user.model;
  if (!any(names.split(", ").map((name) => change(user, `nodes.${name}.paused`, true)))) return false;
  user.postponed ??= config;
  return true;
}

const unpause = (user: User, names: string) =>
  any(
    names
      .split(", ")
      .flatMap((name) => ["paused", "maintenance"].map((key) => change(user, `nodes.${name}.${key}`, null))),
  );

async function startServers({ model, ground }: User): Promise<boolean> {
  const stopped = Object.entries(model.sight.machines).filter(([, { data, service }]) => data && service === "stopped");
  for (const [name] of stopped) await ground.act(name, { what: "start" });
  model.sight = await ground.look();
  return stopped.some(([name]) => model.sight.machines[name].service !== "stopped");
}

function declareLost(user: User, name: string): boolean {
  const lost = user.env?.K3S_LOST_NODES.split(",") ?? [];
  user.env = { K3S_LOST_NODES: [...lost, name].join() };
  return !lost.includes(name);
}

function toldToStartOver(): never {
  throw new Violation("the user is told to start over, but did not destroy the cluster");
}

/** In order of preference. */
const ADVICE: [RegExp, Response][] = [
  [/The configuration has/, abandonEdits],
  [/a healthy cluster after .*not Ready: (.*)/, pauseForNow],
  [/To let it join anew, run `k3s kubectl delete node (\w+)`/, deleteNode],
  [/k3s:upgrade.gate to pass/, (user) => change(user, "upgrade.gate", null)],
  [/k3s:(\S+) is fixed when the cluster is created. Put it back to ([^\s,]+)/, putBack],
  [/k3s:(\S+).* is \S+, but the live value is (\S+)/, putBack],
  [
    /(\w+) cannot change its role in place/,
    (user, name) =>
      change(
        user,
        `nodes.${name}.role`,
        valueAt(user.model.config, `nodes.${name}.role`) === "agent" ? "server" : "agent",
      ),
  ],
  [/cannot change its address or interface|can move only while it is the only server/, putInterfacesBack],
  [/Upgrade to (v1\.\d+) first.*set that agent's own version/, catchAgentsUp],
  [/to (v\S+) skips a minor release.*via: \[(.*?)\]/, listSteps],
  [/Set k3s:version to that release, (v1\.\d+)/, (user, minor) => setVersion(user, latestOf(minor))],
  [/set k3s:version to (v[\w.+]*\d)/, setVersion],
  [/(v\S+) cannot go back to/, setVersion],
  [/(v\S+) to \S+ skips a minor release/, setVersion],
  [/(\w+): .*Set k3s:token to the one in (\S+)/, takeToken],
  [
    /(\w+): k3s fails to start:\n(?: .*\n)*.*Check k3s:token against (\S+)/,
    (user, name, path) => takeToken(user, name, `${user.model.config.dataDir ?? "/var/lib/rancher/k3s"}/${path}`),
  ],
  [/pin it as k3s:nodes.(\w+).*If you are removing the node/, removeAsLost],
  [/pin it as k3s:nodes.(\w+).ssh.hostKey/, pinHostKey],
  [/(\w+): etcd knows it as .* see that the machine has ([\d.]*\d)/, giveAddress],
  [/(\w+): the machine no longer has ([\d.]*\d), which etcd needs/, giveAddress],
  [/Remove `maintenance` from (\w+)/, unpause],
  [/(\w+) was not drained, and must stay on/, unpause],
  [/(\w+) is paused or being removed.*Bring it back/, unpause],
  [/Bring it back or remove it in one `pulumi up`/, (user) => postponeEdit(user, "version")],
  [/with ([\w, ]+) paused and down/, unpause],
  [/(\w+) is paused and may hold/, unpause],
  [/(\w+) is paused or in maintenance.*Bring it back/, unpause],
  [/lose quorum, with ([\w, ]+) down. Bring those back/, unpause],
  [/list the mount again/, abandonEdits],
  [/a server's API after .*?(\w+) is paused/, unpause],
  [/No server's API is ready, and (\w+) is paused/, unpause],
  [/cannot be removed. Put the edit back/, abandonEdits],
  [/(\w+): the token was not changed.* the one in (\S+)/, takeToken],
  [/put that edit back until they run|Bring those back first|taken off k3s:nodes, list it again/, postponeRemovals],
  [/changing a mount, put that edit back/, (user) => postponeEdit(user, "prep.mounts")],
  [/repair them, list ([\w, ]+) again/, (user, names) => listAgain(user, names.split(", "))],
  [/(\w+): it has not left the cluster/, (user, name) => listAgain(user, [name])],
  [/(\w+): \S+ is another machine than the node's/, removeAndAdd],
  [/(\w+): k3s fails to start:\n(?: .*\n)*.*Apply that change first, and add this server after/, postponeServer],
  [/(\w+): k3s fails to start:\n(?: .*\n)*.*Delete that Node/, deleteNode],
  [/run `pulumi up` once without --refresh/, (user) => setRefresh(user, false)],
  [/run `pulumi up --refresh`/i, (user) => setRefresh(user, true)],
  [/s: ([\w, ]+) is down\n.*list it again/, (user, names) => listAgain(user, names.split(", "))],
  [/s: (\w+) is down\n.*remove a dead one with k3s:removal.lost/, removeAsLost],
  [/put ([\w, ]+) back in k3s:nodes for one run, and set k3s:adopt/, adoptThrough],
  [/list that cluster's servers in k3s:nodes/, postponeRemovals],
  [/list that cluster's servers in k3s:nodes, not paused/, (user) => unpause(user, user.model.listed.join(", "))],
  [/as after removal.keepData, waive this check/, (user) => change(user, "preflight.waive", ["leftovers"])],
  [/(set|Keep) k3s:adopt/, (user) => change(user, "adopt", true)],
  [/remove the `protect` flag from the resource/, liftProtection],
  [/Start the servers/, startServers],
  [/(\w+): cannot reach ([\d.]+) over SSH/, giveAddress],
  [/No listed server holds/, toldToStartOver],
];

const IN_DESTROY: [RegExp, Response][] = [
  [/because it is protected|marked for protection/, unprotect],
  [/(\w+): cannot reach ([\d.]+) over SSH/, giveAddress],
  [/If the machine was rebuilt.*for destroy: K3S_LOST_NODES=(\w+)/, declareLost],
];

/** Takes the first piece of advice in the error that changes something, and says whether there was one. */
export async function follow(user: User, error: string): Promise<boolean> {
  const [problem] = error.split("\n");
  const offered = (user.verb === "destroy" ? IN_DESTROY : ADVICE).flatMap(([pattern, respond]) =>
    [...error.matchAll(new RegExp(pattern, `${pattern.ignoreCase ? "i" : ""}g`))].map(([, ...captured]) => ({
      key: [problem, pattern, ...captured].join(),
      take: () => respond(user, ...captured),
    })),
  );
  // What has not helped against this problem before comes last.
  offered.sort((a, b) => Number(user.tried.has(a.key)) - Number(user.tried.has(b.key)));
  for (const { key, take } of offered) {
    if (!(await take())) continue;
    user.tried.add(key);
    return true;
  }
  return false;
}
