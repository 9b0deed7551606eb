// What scripts/bench runs. Each part has a lab of its own.
import { writeFile } from "node:fs/promises";
import { cpus, loadavg, totalmem } from "node:os";
import { join } from "node:path";
import { afterEach, beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { watchedRun } from "../faults/faults";
import { succeeds } from "../journeys/support/cluster";
import { eventually, journey, type JourneyOptions, type Lab } from "../lab/harness";
import { type Roles, Stack, UNATTENDED } from "../lab/watch/stack";
import { type ByJob, countCycle, eachJob, medians, timeJob } from "./cycle";
import { type Cost, measure, repeat, shown, typical } from "./measure";
import { installPython, timePlaybook } from "./playbook";

const { BENCH_PARTS = "", BENCH_RUNS, BENCH_PLAYBOOK, BENCH_ANSIBLE = "", BENCH_DEBS = "" } = process.env;
const runs = Number(BENCH_RUNS);
const NO_CHECKPOINTS = { PULUMI_SKIP_CHECKPOINTS: "true" };

function part(name: string, nodes: JourneyOptions, steps: (lab: Lab) => void): void {
  if (BENCH_PARTS.split(" ").includes(name)) journey(name, { ...nodes, k3s: "instant" }, steps);
}

function listed(lab: Lab): Roles {
  const names = lab.nodes.filter((node) => !node.startsWith("spare"));
  return Object.fromEntries(names.map((node) => [node, node.startsWith("server") ? "server" : "agent"]));
}

function report(title: string, rows: object): void {
  console.log(`\n${title}`);
  console.table(rows);
}

async function timeCycles(stack: Stack, env?: NodeJS.ProcessEnv): Promise<ByJob<Cost>> {
  return medians(await repeat(runs, () => eachJob((job) => timeJob(stack, job, env))));
}

beforeAll(() => {
  const memory = Math.round(totalmem() / 2 ** 30);
  console.log(`${cpus().length} x ${cpus()[0].model}, ${memory} GiB, load ${loadavg()[0]}, medians of ${runs}`);
});

afterEach(() => console.log(`load ${loadavg()[0]}`));

part("five", { servers: 3, agents: 2 }, (lab) => {
  test("an empty program", async () => {
    const stack = await Stack.create(lab, "empty", {}, 'require("@pulumi/pulumi");');
    await stack.succeed(["up", ...UNATTENDED]);
    report("An empty program", { up: shown(typical(await repeat(runs, () => timeJob(stack, "re-run")))) });
  });

  test("3 servers and 2 agents", async () => {
    const stack = await Stack.create(lab, "five", listed(lab));
    if (BENCH_PLAYBOOK) await installPython(stack, BENCH_DEBS);
    const counts = await countCycle(stack);
    const ours = await timeCycles(stack);
    report("3 servers and 2 agents", await eachJob((job) => ({ ...shown(ours[job]), ...counts[job] })));
    if (!BENCH_PLAYBOOK) return;
    const theirs = await timePlaybook(stack, BENCH_PLAYBOOK, BENCH_ANSIBLE);
    const ratio = (job) => Number((theirs[job].seconds / ours[job].seconds).toFixed(1));
    report("k3s-ansible, run once", await eachJob((job) => ({ ...shown(theirs[job]), "times ours": ratio(job) })));
  });
});

part("ten", { servers: 3, agents: 7 }, (lab) => {
  let stack: Stack;

  test("10 nodes", async () => {
    stack = await Stack.create(lab, "ten", listed(lab));
    const counts = await countCycle(stack);
    const costs = await timeCycles(stack);
    report("10 nodes", await eachJob((job) => ({ ...shown(costs[job]), ...counts[job] })));
  });

  test("without checkpoints", async () => {
    const costs = await timeCycles(stack, NO_CHECKPOINTS);
    report("10 nodes, PULUMI_SKIP_CHECKPOINTS", await eachJob((job) => shown(costs[job])));
  });

  test("far away", async () => {
    await succeeds(lab.run(join(import.meta.dirname, "delay-link.sh"), "25", join(lab.scratch, "switch")));
    const ping = () => succeeds(lab.run("busybox", "ping", "-c", "2", String(stack.config.nodes.agent1.host)));
    const pinged = await eventually(ping, { timeout: 30_000 }).then(ping);
    const costs = await timeCycles(stack);
    report(`10 nodes, ${pinged.trim().split("\n").at(-1)}`, await eachJob((job) => shown(costs[job])));
  });
});

part("hundred", { servers: 3, agents: 97, spare: 1 }, (lab) => {
  let stack: Stack;
  const timeOnce = async (env?: NodeJS.ProcessEnv) => ({
    install: shown(await timeJob(stack, "install", env)),
    "re-run": shown(await timeJob(stack, "re-run", env)),
    "drift check": shown(await timeJob(stack, "drift check", env)),
  });

  test("100 nodes", async () => {
    stack = await Stack.create(lab, "hundred", listed(lab));
    report("100 nodes, run once", await timeOnce());
    console.log(`State: ${Math.round((await stack.stateBytes()) / 1000)} kB`);
  });

  test("one more", async () => {
    await stack.list({ ...listed(lab), spare1: "agent" });
    const { code, output, connections } = await watchedRun(stack, ["up", ...UNATTENDED]);
    expect(code, output).toBe(0);
    console.log(`Adding spare1 connected to: ${connections.map((host) => stack.nodeAt(host)).join(" ")}`);
  });

  test("without checkpoints", async () => {
    const reset = shown(await timeJob(stack, "reset", NO_CHECKPOINTS));
    await stack.list(listed(lab));
    report("100 nodes, PULUMI_SKIP_CHECKPOINTS, run once", {
      ...(await timeOnce(NO_CHECKPOINTS)),
      "reset of 101": reset,
    });
  });
});

part("thousand", { servers: 1 }, (lab) => {
  test("a preview", async () => {
    const node = (index: number) => ({
      host: `10.99.${100 + Math.floor(index / 250)}.${1 + (index % 250)}`,
      role: index < 3 ? "server" : "agent",
      labels: { "topology.kubernetes.io/zone": `zone-${index % 3}`, "example.com/rack": `rack-${index % 40}` },
    });
    const nodes = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`node${index}`, node(index)]));
    const stack = await Stack.create(lab, "thousand", {});
    await writeFile(join(stack.folder, "nodes.yaml"), stringify(nodes));
    await stack.configure((config) =>
      Object.assign(config, { nodesFile: "nodes.yaml", network: { podCidr: "10.48.0.0/13" } }),
    );
    // A preview saves nothing, but by default the engine still builds and checks the whole state at every step.
    const cost = await measure((marks) => stack.start(["preview"], { ...NO_CHECKPOINTS, ...marks }));
    report("1,000 labelled nodes, PULUMI_SKIP_CHECKPOINTS, run once", { "first preview": shown(cost) });
  });
});
