// What must hold after every step.
import { isDeepStrictEqual } from "node:util";
import { DEFAULT_DATA_DIRECTORY } from "../../config/k3s-conventions";
import { minorOf } from "../../config/version";
import type { Trace } from "./edits";
import { EXAMPLE_FILE, SECRET, SETTINGS } from "./edits";
import type { Ground, Run, Sight } from "./ground";
import type { Model } from "./model";
import { isPaused, valueAt } from "./model";
import type { Fault, NodeName } from "./steps";

export class Violation extends Error {
  constructor(
    /** The same for failures that are alike. */
    readonly kind: string,
    detail: unknown = "",
  ) {
    super(`${kind}: ${typeof detail === "string" ? detail : JSON.stringify(detail)}`);
  }
}

export function demand(holds: unknown, kind: string, detail?: unknown): void {
  if (!holds) throw new Violation(kind, detail);
}

const withData = ({ machines }: Sight) => Object.keys(machines).filter((name) => machines[name].data);

/** `model.sight` is from before the run. */
function dataSurvives(model: Model, now: Sight): void {
  for (const [name, before] of Object.entries(model.sight.machines)) {
    if (model.givenUp.has(name)) continue;
    const { data, service } = now.machines[name];
    const isJoining = !model.sight.nodes.some((node) => node.name === name) && model.sight.nodes.length > 0;
    demand(!before.data || isJoining || data?.identity === before.data.identity, "a server lost its data", name);
    const isInstalled = service !== "absent" || model.withoutUnit.has(name);
    demand(!before.running || isInstalled, "a listed node was uninstalled", name);
  }
  if (!model.identity) return;
  // A `destroy` of every server was cut off, and had taken the last one out of etcd.
  const isGivenUp = model.isBeyondRepair && withData(model.sight).every((name) => model.givenUp.has(name));
  if (isGivenUp && withData(now).length === 0) return;
  const identities = withData(now).map((name) => now.machines[name].data.identity);
  demand(identities.includes(model.identity), "the cluster is gone");
  demand(new Set(identities).size === 1, "there is a second cluster", withData(now));
}

function noServerGoesBack(model: Model, now: Sight, { launches }: Run): void {
  const { minors, commonMinor, config, sight, takenBack } = model;
  for (const name of withData(now)) {
    // That etcd may refuse to start is no excuse for trying.
    const { data, running } = sight.machines[name];
    const wentBack = data && running && launches?.[name]?.some((each) => minorOf(each) < minorOf(running.release));
    demand(!wentBack, "a server was started on an older minor release than it ran", name);
    const release = now.machines[name].running?.release;
    if (!release) continue;
    const had = minors.get(name);
    const isOlder = minorOf(release) < (had ?? commonMinor);
    demand(!isOlder || takenBack.has(name), "a server runs an older minor release than its data", name);
    // Where the ground cannot tell what was started, the steps are taken on trust.
    const steps = (launches ? (launches[name] ?? []) : (config.upgrade?.via ?? [])).map(minorOf);
    let reached = had ?? Infinity;
    for (const minor of [...steps, minorOf(release)]) {
      demand(
        minor <= reached + 1 || (!launches && minor !== minorOf(release)),
        "a server skipped a minor release",
        name,
      );
      if (minor === reached + 1) reached = minor;
    }
  }
}

/** Those that were down before, and one that loses its power, are not held down by us. */
function oneServerDownAtMost({ sight }: Model, { mostServersDown = 0, struck }: Run, fault?: Fault): void {
  const servers = new Set([...withData(sight), ...(sight.members ?? [])]);
  const wereDown = sight.members ? [...servers].filter((name) => !sight.machines[name]?.running).length : Infinity;
  const allowed = Math.max(1, wereDown) + (struck && fault.how === "power-cut" ? 1 : 0);
  demand(mostServersDown <= allowed, "too many servers were down together", mostServersDown);
}

/** Only the repair of a cluster whose API is down may ignore the lock. */
function lockIsHeeded({ sight }: Model, { disrupted = [] }: Run, fault?: Fault): void {
  if (fault?.how !== "locked" || sight.nodes.length === 0) return;
  demand(disrupted.length === 0, "a node was disrupted under another run's lock", disrupted);
}

/** Only a node that was changed by hand, or whose state was, may be a surprise. */
function previewNamedThem({ needsRefresh }: Model, { preview, disrupted = [] }: Run): void {
  if (preview === undefined || needsRefresh) return;
  const lines = preview.split("\n").map((line) => line.replace("; no restart", "").split(/: (.*)/));
  const named = lines.flatMap(([names, fate = ""]) =>
    /restart|reboot|drain|install|remove/.test(fate) ? names.split(", ") : [],
  );
  const surprised = disrupted.filter((name) => !named.includes(name));
  demand(surprised.length === 0, "a run disrupted a node that the preview did not name", { surprised, preview });
}

export function noSecretInClear(where: string, text: string): void {
  const at = text.indexOf(SECRET);
  demand(at < 0, `a secret is in clear in ${where}`, text.slice(Math.max(0, at - 200), at + 20));
}

/** What every run must keep to. Only a `destroy` may take servers down at will. */
export function runDidNoHarm(model: Model, now: Sight, run: Run, fault?: Fault, { destroys = false } = {}): void {
  dataSurvives(model, now);
  noServerGoesBack(model, now, run);
  if (!destroys) oneServerDownAtMost(model, run, fault);
  if (!destroys) lockIsHeeded(model, run, fault);
  if (!run.struck) previewNamedThem(model, run);
  noSecretInClear("the output", run.log + run.error + (run.preview ?? ""));
}

async function textOf(ground: Ground, { sight, config }: Model, name: NodeName, trace: Trace): Promise<string> {
  const source = trace.in.replace(DEFAULT_DATA_DIRECTORY, config.dataDir ?? DEFAULT_DATA_DIRECTORY);
  if (source === "flags") {
    const flags = Object.entries(sight.machines[name].running.flags);
    return flags.flatMap(([flag, values]) => values.map((value) => `${flag}=${value}`)).join("\n");
  }
  if (source !== "node") return (await ground.read(name, source)) ?? "";
  const { labels, taints } = sight.nodes.find((node) => node.name === name);
  return [...Object.entries(labels).map((label) => label.join("=")), ...taints].join("\n");
}

async function hasUsersExample({ editedExamples }: Model, ground: Ground, name: NodeName): Promise<boolean> {
  return editedExamples.has(name) && editedExamples.get(name) === (await ground.read(name, EXAMPLE_FILE));
}

async function nodeIsAsWritten(model: Model, ground: Ground, name: NodeName): Promise<void> {
  const { config, sight } = model;
  const { role, version = config.version } = config.nodes[name];
  const { running, data } = sight.machines[name];
  const node = sight.nodes.find((each) => each.name === name);
  demand(running, "green, but k3s does not run", name);
  demand(node?.ready, "green, but a Node is not Ready", name);
  demand(!node.cordoned, "green, but a Node is cordoned", name);
  demand(running.release === version, "green, but another release runs", [name, running.release]);
  demand(data?.kind === (role === "server" ? config.datastore.type : undefined), "green, but with other data", name);
  if (config.token) {
    demand(running.flags.token?.at(-1) === config.token, "green, but a node has another token", name);
    demand((data?.token ?? config.token) === config.token, "green, but the cluster has another token", name);
  }
  for (const { key, value, trace } of SETTINGS) {
    if (!trace) continue;
    const isWanted =
      isDeepStrictEqual(valueAt(config, key.replace("NAME", name)), value) && (trace.only ?? role) === role;
    if (!isWanted && trace.in === EXAMPLE_FILE && (await hasUsersExample(model, ground, name))) continue;
    const isThere = (await textOf(ground, model, name, trace)).includes(trace.has);
    demand(isThere === isWanted, `green, but ${key} is ${isWanted ? "not applied" : "left over"}`, name);
  }
}

export async function isRestored(model: Model, ground: Ground, name: NodeName): Promise<void> {
  const { keepingData } = model;
  const keepsExample = await hasUsersExample(model, ground, name);
  const isKept = (line: string) =>
    (keepsExample && line.startsWith(`added ${EXAMPLE_FILE}`)) ||
    (keepingData.has(name) && /^added (\/var\/lib|\/etc\/rancher|\/srv|disk \/k3s)/.test(line));
  // Snapshots in a folder that the user named are the user's.
  const left = (await ground.differences(name)).filter((line) => !isKept(line) && !line.startsWith("added /opt/"));
  demand(left.length === 0, "a machine is not as it was found", [name, left.slice(0, 8)]);
}

export async function greenIsTrue(model: Model, ground: Ground): Promise<void> {
  const { config, sight, listed, forgotten } = model;
  for (const name of listed) if (!isPaused(config, name)) await nodeIsAsWritten(model, ground, name);
  for (const { name, cordoned } of sight.nodes)
    demand(cordoned || !config.nodes[name]?.maintenance, "green, but a node in maintenance is not cordoned", name);
  // A Node under a machine's host name comes of a config file that was broken by hand, and is not ours to delete.
  const isStray = (name: NodeName) => name in sight.machines && !listed.includes(name) && !forgotten.has(name);
  const strays = [...sight.nodes.map(({ name }) => name), ...(sight.members ?? [])].filter(isStray);
  demand(strays.length === 0, "green, but an unlisted node is in the cluster", strays);
  for (const name of Object.keys(sight.machines).filter(isStray)) await isRestored(model, ground, name);
}
