// A stack on in-memory machines. Servers are cp1, cp2… and agents w1, w2…
import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import type { Properties, Run, StackProgram } from "../memory/engine";
import { newStack } from "../memory/engine";
import type { World } from "../memory/world";
import { createWorld } from "../memory/world";

export const VERSION = "v1.34.3+k3s1";
export const NEXT_PATCH = "v1.34.4+k3s1";
export const CONFIG_FILE = "/etc/rancher/k3s/config.yaml";
export const JOIN_FILE = "/etc/rancher/k3s/config.yaml.d/10-join.yaml";

const isServer = (name: string) => name.startsWith("cp");

export const addressOf = (name: string) => `192.0.2.${(isServer(name) ? 10 : 20) + Number(name.match(/\d+/))}`;

/** A node's entry in `nodes`. */
export const entry = (name: string) => ({ host: addressOf(name), role: isServer(name) ? "server" : "agent" });

/** Names are given in one string, such as "cp1 w1". */
const listed = (names: string) => names.split(" ").filter(Boolean);

export const nodesOf = (names: string) => Object.fromEntries(listed(names).map((name) => [name, entry(name)]));

export const maxPods = (count: number) => ({ "kubelet-arg": `max-pods=${count}` });

export async function succeeds(running: Promise<Run>) {
  const run = await running;
  expect(run.error).toBe("");
  return run;
}

/** The run must fail, with all of these in its errors. */
export async function fails(running: Promise<Run>, ...words: (string | RegExp)[]) {
  const run = await running;
  expect(run.ok, "the run's success").toBe(false);
  for (const word of words) expect(run.error).toMatch(word);
  return run;
}

function viewOf(world: World) {
  const names: string[] = [];
  const machine = (name: string) => world.machine(addressOf(name));
  return {
    machine,
    /** Adds blank machines, and lists them nowhere. */
    addMachines(more: string) {
      for (const name of listed(more)) world.add(addressOf(name));
      names.push(...listed(more));
    },
    /** The nodes on which k3s has been started since the counts were reset. */
    started: () => names.filter((name) => machine(name).starts > 0),
    /** The nodes that have been sent any script since then. */
    contacted: () => names.filter((name) => machine(name).steps.length > 0),
    /** The machines that are not as they were found. */
    changed: () => names.filter((name) => machine(name).differences().length > 0),
    ready: () => world.cluster.nodes.filter((node) => node.ready).map((node) => node.name),
    cordoned: () => world.cluster.nodes.filter((node) => node.cordoned).map((node) => node.name),
    /** The nodes to which something such as "stopped" has happened, in order. */
    inOrder: (what: string) =>
      world.events.filter((event) => event.endsWith(` ${what}`)).map((event) => event.split(" ")[0]),
  };
}

/** Blank machines, and a stack that lists them and has not been deployed. */
export async function blank(names: string, config: Properties = {}, program?: StackProgram) {
  const world = await createWorld();
  const view = viewOf(world);
  view.addMachines(names);
  const stack = newStack(world, { version: VERSION, nodes: nodesOf(names), ...config }, program);
  return { world, stack, ...view };
}

/** A cluster after its first `up`, with the world's counts at nothing. */
export async function running(names: string, config: Properties = {}, program?: StackProgram) {
  const scene = await blank(names, config, program);
  await succeeds(scene.stack.up());
  scene.world.resetCounts();
  return scene;
}

/** One running cluster for all tests of a `describe`, which must pass in any order. A first `up` is most of a test. */
export function shared(names: string, config: Properties = {}) {
  const scene = {} as Awaited<ReturnType<typeof running>>;
  beforeAll(async () => void Object.assign(scene, await running(names, config)));
  beforeEach(() => scene.world.resetCounts());
  afterAll(() => scene.world.close());
  return scene;
}
