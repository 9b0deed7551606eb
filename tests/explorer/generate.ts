// Random sequences. The weights favour what restarts k3s, and the reverts after it.
import * as fc from "fast-check";
import type { Setting } from "./edits";
import {
  EXAMPLE_FILE,
  FAILING_GATE,
  FAR_UPGRADE,
  FIXED,
  LIVE,
  MOVES,
  RESTARTING,
  STEERING,
  TOKENS,
  VERSIONS,
} from "./edits";
import { StepCommand } from "./play";
import type { Deed, Edit, Fault, Flags, NodeName, Sequence, Start, Step } from "./steps";

function weighted<T>(...choices: [weight: number, arbitrary: fc.Arbitrary<T>][]) {
  return fc.oneof({ withCrossShrink: true }, ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
}

/** It is there in so many cases of a hundred, and shrinks to absent. */
function sometimes<T>(percent: number, arbitrary: fc.Arbitrary<T>) {
  return weighted([100 - percent, fc.constant(undefined)], [percent, arbitrary]);
}

function editOf(settings: Setting[], node: fc.Arbitrary<NodeName>): fc.Arbitrary<Edit[]> {
  return fc
    .tuple(fc.constantFrom(...settings), node)
    .map(([{ key, value, along = [] }, name]) => [...along, [key.replace("NAME", name), value]]);
}

function editsOf(node: fc.Arbitrary<NodeName>): fc.Arbitrary<Edit[]> {
  const [first, patch, minor, distant] = VERSIONS;
  const pause = fc.constantFrom("paused", "maintenance");
  const one = weighted<Edit[]>(
    [10, editOf(LIVE, node)],
    [10, editOf(RESTARTING, node)],
    [8, fc.constantFrom(patch, patch, minor, minor, minor, first, distant).map((value) => [["version", value]])],
    [4, fc.constantFrom(...TOKENS.slice(1), TOKENS[1], TOKENS[0], null).map((value) => [["token", value]])],
    [8, fc.constantFrom(...MOVES)],
    [2, fc.constant(FAR_UPGRADE)],
    [
      5,
      fc
        .tuple(node, pause, fc.constantFrom(true, true, null))
        .map(([name, key, value]) => [[`nodes.${name}.${key}`, value]]),
    ],
    [3, editOf(STEERING, node)],
    [2, editOf(FIXED, node)],
  );
  const second = weighted([5, one], [1, editOf([FAILING_GATE], node)]);
  return fc.tuple(one, sometimes(45, second)).map(([some, more = []]) => [...some, ...more]);
}

/** Parts of the names of steps that change something, which a step picked by its number seldom is. */
const CHANGING_STEPS = [
  ...["starting k3s", "starting k3s", "writing the ledger", "writing the ledger", "updating the Node", "draining"],
  ...["rotating the token", "sending k3s", " differs", " is missing", "putting back", "removing", "stopping k3s"],
  ...["deleting the Node", "snapshot", "tidying", "mount"],
];

const ROLLING_STEPS = ["starting k3s", "rebooting", "draining", "updating the Node", "the lock", "upgrading packages"];

function faultOf(node: fc.Arbitrary<NodeName>, steps: string[], skip: fc.Arbitrary<number>): fc.Arbitrary<Fault> {
  const how = fc.constantFrom<Fault["how"][]>("error", "kill", "kill", "lost-link", "power-cut");
  const when = fc.constantFrom<Fault["when"][]>("before", "after", "after", 1, 3);
  return weighted<Fault>(
    [6, fc.record({ how, node, when, step: fc.constantFrom(...steps), skip: fc.constantFrom(0, 0, 0, 1, 2) })],
    [8, fc.record({ how, node, when, skip })],
    [2, fc.record({ how: fc.constant("crash"), node })],
    [1, fc.constant({ how: "locked", node: "cp1" })],
  );
}

const OF_A_NODE = ["Install", "Install", "Claim", "Claim", "System", "Sysctls", "Swap", "RcLocal"];
const OF_THE_CLUSTER = [
  "Founding",
  "Roster",
  "Identity",
  "Staging",
  "UpgradeSteps",
  "Credentials",
  "Membership",
  "AddonRecord",
  "AddonRemovals",
  "ClusterDns",
];

function labelOf(node: fc.Arbitrary<NodeName>) {
  return weighted(
    [3, fc.tuple(fc.constantFrom(...OF_A_NODE), node).map(([type, name]) => `${type} k3s-${name}`)],
    [2, fc.constantFrom(...OF_THE_CLUSTER).map((type) => `${type} k3s`)],
  );
}

const on = (percent: number) => sometimes(percent, fc.constant(true));

function upFlagsOf(labels: fc.Arbitrary<string[]>): fc.Arbitrary<Flags> {
  const selection = weighted<Flags>(
    [20, fc.constant({})],
    [3, fc.record({ replace: labels })],
    [1, fc.record({ targetReplace: labels })],
    [2, fc.record({ target: labels, targetDependents: on(50) })],
    [2, fc.record({ exclude: labels })],
  );
  const general = fc.record({ skipPreview: on(70), refresh: on(20), continueOnError: on(12) });
  return fc.tuple(selection, general).map(([some, more]) => ({ ...some, ...more }));
}

const MANAGED_FILES = [
  ...["config.yaml", "config.yaml.d/10-join.yaml"].map((name) => `/etc/rancher/k3s/${name}`),
  ...["k3s.service", "k3s-agent.service"].map((name) => `/etc/systemd/system/${name}`),
  ...["/etc/sysctl.d/00-k3s-pulumi.conf", "/etc/modules-load.d/k3s-pulumi.conf", EXAMPLE_FILE],
];

const deed = weighted<Deed>(
  [3, fc.constant({ what: "stop" })],
  [3, fc.constant({ what: "reboot" })],
  [3, fc.record({ what: fc.constant("wipe"), keepsHostKey: fc.boolean() })],
  [2, fc.constant({ what: "renumber" })],
  [4, fc.record({ what: fc.constantFrom("append", "overwrite", "delete"), path: fc.constantFrom(...MANAGED_FILES) })],
  [1, fc.constant({ what: "delete", path: "/usr/local/bin/k3s" })],
  [2, fc.record({ what: fc.constant("binary"), version: fc.constantFrom(VERSIONS[1], VERSIONS[2]) })],
);

function stepOf({ nodes }: Start): fc.Arbitrary<Step> {
  const node = weighted([12, fc.constantFrom("cp1", ...nodes)], [1, fc.constantFrom("cp2", "w2", "cp4")]);
  const label = labelOf(node);
  const labels = fc.uniqueArray(label, { minLength: 1, maxLength: 2 });
  const flags = upFlagsOf(labels);
  const fault = faultOf(node, CHANGING_STEPS, weighted([3, fc.nat(20)], [3, fc.nat(80)], [1, fc.nat(200)]));
  const operation = fc.record({
    do: fc.constantFrom("restart", "reboot", "patch"),
    of: sometimes(40, fc.tuple(weighted([3, node], [2, fc.constantFrom("server", "agent", "storage")]))),
    fault: sometimes(60, faultOf(node, ROLLING_STEPS, fc.nat(50))),
    again: on(50),
  });
  const up = fc.constant("up" as const);
  const destroy = fc.constant("destroy" as const);
  const targeted = fc.record({ target: labels, targetDependents: on(85), runProgram: on(20) });
  const whole = fc.record({ runProgram: on(40), refresh: on(15), continueOnError: on(15) });
  return weighted<Step>(
    [6, fc.record({ do: up, flags, fault: sometimes(25, fault) })],
    [42, fc.record({ do: up, edits: editsOf(node), flags, fault: sometimes(55, fault) })],
    [18, fc.record({ do: up, edits: fc.constant("revert"), flags, fault: sometimes(20, fault) })],
    [14, operation],
    [3, fc.record({ do: fc.constant("refresh"), fault: sometimes(30, fault) })],
    [4, fc.record({ do: destroy, flags: targeted, fault: sometimes(25, fault) })],
    [2, fc.record({ do: destroy, flags: whole, fault: sometimes(80, fault) })],
    [5, fc.record({ do: fc.constantFrom("state taint", "state delete"), label })],
    [3, fc.record({ do: fc.constant("stack import"), back: fc.integer({ min: 1, max: 2 }) })],
    [17, fc.tuple(node, deed).map(([name, done]) => ({ do: "by hand", node: name, ...done }))],
  );
}

const STARTS: [weight: number, Start][] = [
  [3, { nodes: ["cp1"], datastore: "etcd" }],
  [2, { nodes: ["cp1", "w1"], datastore: "sqlite" }],
  [4, { nodes: ["cp1", "w1"], datastore: "etcd" }],
  [2, { nodes: ["cp1", "cp2", "cp3"], datastore: "etcd" }],
  [1, { nodes: ["cp1", "cp2", "cp3", "w1"], datastore: "etcd" }],
];

/** Without the keys that have no value. */
const asJson = <T>(value: T): T => JSON.parse(JSON.stringify(value));

function commandsFrom(start: Start) {
  const command = stepOf(start).map((step) => new StepCommand(asJson(step)));
  return fc.record({ start: fc.constant(start), commands: fc.commands([command], { maxCommands: 5, size: "max" }) });
}

export const generated = fc.noBias(
  fc.oneof(...STARTS.map(([weight, start]) => ({ weight, arbitrary: commandsFrom(start) }))),
);

export type Generated = typeof generated extends fc.Arbitrary<infer Value> ? Value : never;

export function sequenceOf({ start, commands }: Generated): Sequence {
  return { start, steps: [...commands].map((command) => JSON.parse(String(command))) };
}

/** Shorter ones come only of shrinking. */
export const MIN_STEPS = 2;

/** The first sequences that the explorer tries with this seed. */
export async function sample(seed: number, count: number): Promise<Sequence[]> {
  const sequences = (await fc.sample(generated, { seed, numRuns: 20 + count * 3 })).map(sequenceOf);
  return sequences.filter(({ steps }) => steps.length >= MIN_STEPS).slice(0, count);
}
