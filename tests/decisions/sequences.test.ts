// Random sequences of edits, reverts, failures and Pulumi's flags. `K3S_SEQUENCES` and `K3S_SEED` ask for more or others.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { minorOf } from "../../config/version";
import type { Scene } from "./support";
import { entry, maxPods, running, succeeds } from "./support";

const VERSIONS = ["v1.33.7+k3s3", "v1.33.8+k3s1", "v1.34.3+k3s1"];
const SHAPES = [
  { names: "cp1 w1", datastore: "sqlite" },
  { names: "cp1 w1", datastore: "etcd" },
  { names: "cp1 cp2 cp3 w1", datastore: "etcd" },
];

const edit = (key: string, ...values: unknown[]) => fc.tuple(fc.constant(key), fc.constantFrom(...values));

const edits = fc.oneof(
  edit("version", ...VERSIONS),
  edit("token", "first-token", "second-token", "third-token"),
  edit("serverConfig", undefined, maxPods(90)),
  edit("agentConfig", undefined, maxPods(80)),
  edit("upgrade", undefined, { gate: "false", gateTimeout: 5 }),
  edit("prep", undefined, { files: [{ path: "/etc/example.conf", content: "example\n" }] }),
  edit("nodes.w2", undefined, entry("w2")),
);

/** One `up`, and what comes before it. */
const steps = fc.record({
  /** Without any, the last step's edits are reverted. */
  edits: fc.array(edits, { maxLength: 2 }),
  reboot: fc.option(fc.constantFrom("cp1", "w1"), { freq: 2, nil: undefined }),
  refresh: fc.boolean(),
  replace: fc.subarray(["Claim k3s-cp1", "Install k3s-cp1", "Install k3s-w1", "Roster k3s", "Founding k3s"], {
    maxLength: 1,
  }),
  fault: fc.option(
    fc.record({
      how: fc.constantFrom("error", "lost-link", "kill"),
      when: fc.constantFrom("before", "after"),
      at: fc.nat(250),
    }),
    { nil: undefined },
  ),
});

function expectAsWritten({ world, stack, machine, cordoned, ready }: Scene) {
  const { version, token, nodes, serverConfig, agentConfig, prep } = stack.config;
  expect(world.cluster.datastore.token).toBe(token);
  expect([ready(), cordoned()]).toEqual([Object.keys(nodes).sort(), []]);
  for (const name of Object.keys(nodes)) {
    const wanted = (name.startsWith("cp") ? serverConfig : agentConfig)?.["kubelet-arg"];
    const { runningRelease, runningFlags } = machine(name);
    expect(runningRelease, name).toBe(version);
    expect(
      runningFlags["kubelet-arg"]?.find((flag) => flag.startsWith("max-pods")),
      name,
    ).toBe(wanted);
    expect(machine(name).exists("/etc/example.conf"), name).toBe(prep !== undefined);
  }
}

/** Runs `up --refresh`, and does what its errors say, until it succeeds. */
async function followAdvice({ stack, machine }: Scene) {
  stack.set("upgrade", undefined);
  const errors = [];
  for (let attempt = 0; attempt < 5; attempt++) {
    const { ok, error } = await stack.up({ refresh: true });
    if (ok) return;
    errors.push(error);
    const version = /(?:set k3s:version to|it has k3s) (v[\w.+]*\d)|(v\S+) cannot go back/.exec(error);
    if (version) stack.set("version", version[1] ?? version[2]);
    const [, name, path] = /(cp\d): .*Set k3s:token to the one in (\S+)/.exec(error) ?? [];
    if (path) stack.set("token", /\w+-token/.exec(machine(name).read(path))[0]);
  }
  expect.fail(errors.join("\n\n"));
}

async function explore({ names, datastore }, sequence) {
  const scene = await running(names, { version: VERSIONS[0], token: "first-token", datastore });
  const { world, stack, machine, addMachines, changed } = scene;
  addMachines("w2");
  const { identity } = world.cluster.datastore;
  /** What each server has been seen to run between two runs. */
  const minors = new Map<string, number>();
  let earlier = structuredClone(stack.config);
  // Pulumi records nothing of a step that was killed, so only a refresh shows what that left.
  let needsRefresh = false;

  for (const { edits, reboot, refresh, replace, fault } of sequence) {
    const before = structuredClone(stack.config);
    if (edits.length === 0) stack.config = earlier;
    for (const [key, value] of edits) stack.set(key, value);
    earlier = before;
    if (reboot) machine(reboot).reboot();
    await world.wait(60);
    world.resetCounts();

    let isArmed = true;
    if (fault) {
      const { how, when, at } = fault;
      // For many other steps, an exit status of 1 is an answer, such as "there is no such folder".
      if (how === "error")
        world.inject({ how, when, skip: at % 3, step: ({ step }) => isArmed && step === "starting k3s" });
      else world.inject({ how, when, skip: at, step: () => isArmed });
    }
    const { ok, error } = await stack.up({ refresh, replace });
    isArmed = false;
    needsRefresh = /killed/.test(error) || (needsRefresh && !(ok && refresh));
    await world.wait(60);

    expect(world.cluster.datastore.identity).toBe(identity);
    expect(world.mostServersDown).toBeLessThanOrEqual(1);
    for (const { address, datastore, runningRelease } of world.machines) {
      if (!datastore || !runningRelease) continue;
      expect(minorOf(runningRelease), address).toBeGreaterThanOrEqual(minors.get(address) ?? 0);
      minors.set(address, minorOf(runningRelease));
    }
    if (ok && !needsRefresh) expectAsWritten(scene);
  }

  await followAdvice(scene);
  expectAsWritten(scene);
  expect(world.cluster.datastore.identity).toBe(identity);
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
}

const numRuns = Number(process.env.K3S_SEQUENCES ?? 4);

test("no sequence costs the cluster, and a green up is true", { timeout: 60_000 + numRuns * 20_000 }, async () => {
  const property = fc.asyncProperty(
    fc.constantFrom(...SHAPES),
    fc.array(steps, { minLength: 2, maxLength: 4 }),
    explore,
  );
  await fc.assert(property, { numRuns, seed: Number(process.env.K3S_SEED ?? 1) });
});
