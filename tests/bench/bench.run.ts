// What scripts/bench runs. Each part has a lab of its own.
import { writeFile } from "node:fs/promises";
import { cpus, loadavg, totalmem } from "node:os";
import { join } from "node:path";
import { afterEach, beforeAll, test } from "vitest";
import { stringify } from "yaml";
import { succeeds } from "../journeys/support/cluster";
import { eventually, journey, type JourneyOptions, type Lab } from "../lab/harness";
import { type Roles, Stack, UNATTENDED } from "../lab/watch/stack";
import { type ByJob, COMMANDS, countCycle, eachJob, medians, timeExec, timeJob, timeLife } from "./cycle";
import { type Cost, measure, median, repeat, shown, typical } from "./measure";
import { installPython, timeAdHocCommand, timePlaybook } from "./playbook";
import { type Profile, profile } from "./profile";
import { timedLines, timelineOf } from "./timeline";

const { BENCH_PARTS = "", BENCH_KIND, BENCH_PLAYBOOK, BENCH_ANSIBLE = "", BENCH_DEBS = "" } = process.env;
const [runs, playbookRuns] = [process.env.BENCH_RUNS, process.env.BENCH_PLAYBOOK_RUNS].map(Number);

function part(name: string, nodes: JourneyOptions, steps: (lab: Lab) => void): void {
  if (BENCH_PARTS.split(" ").includes(name)) journey(name, { k3s: "instant", ...nodes }, steps);
}

function listed(lab: Lab): Roles {
  const names = lab.nodes.filter((node) => !node.startsWith("spare"));
  return Object.fromEntries(names.map((node) => [node, node.startsWith("server") ? "server" : "agent"]));
}

function report(title: string, rows: object): void {
  console.log(`\n${title}`);
  console.table(rows);
}

async function timeCycles(stack: Stack): Promise<ByJob<Cost>> {
  return medians(await repeat(runs, () => eachJob((job) => timeJob(stack, job))));
}

function rowsOf(costs: Record<string, Cost>, more: Record<string, object> = {}): object {
  return Object.fromEntries(Object.entries(costs).map(([job, cost]) => [job, { ...shown(cost), ...more[job] }]));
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

  let stack: Stack;
  let ours: ByJob<Cost>;

  test("3 servers and 2 agents", async () => {
    stack = await Stack.create(lab, "five", listed(lab));
    if (BENCH_PLAYBOOK) await installPython(stack, BENCH_DEBS);
    const counts = await countCycle(stack);
    ours = await timeCycles(stack);
    report("3 servers and 2 agents", rowsOf(ours, counts));
  });

  test("a command on each", async () => {
    await stack.succeed(COMMANDS.install);
    const costs: Record<string, Cost> = { exec: typical(await repeat(runs, () => timeExec(stack))) };
    await stack.succeed(COMMANDS.reset);
    const adHoc = () => timeAdHocCommand(stack, BENCH_PLAYBOOK, BENCH_ANSIBLE);
    if (BENCH_PLAYBOOK) costs["ansible -m command"] = typical(await repeat(runs, adHoc));
    report("A command on 5 nodes", rowsOf(costs));
  });

  test.runIf(BENCH_PLAYBOOK && playbookRuns > 0)("k3s-ansible", async () => {
    const theirs = medians(await repeat(playbookRuns, () => timePlaybook(stack, BENCH_PLAYBOOK, BENCH_ANSIBLE)));
    const ratios = await eachJob((job) => ({
      "times ours": Number((theirs[job].seconds / ours[job].seconds).toFixed(1)),
    }));
    report(`k3s-ansible, ${playbookRuns === 1 ? "run once" : `medians of ${playbookRuns}`}`, rowsOf(theirs, ratios));
  });
});

part("profile", { servers: 3, agents: 2 }, (lab) => {
  const middle = (profiles: Profile[]): Profile => {
    const column = (name: string) => Number(median(profiles.map((each) => each[name])).toFixed(1));
    return Object.fromEntries(Object.keys(profiles[0]).map((name) => [name, column(name)]));
  };

  test("the processors' time", async () => {
    const stack = await Stack.create(lab, "profile", listed(lab));
    await eachJob((job) => stack.succeed(COMMANDS[job]));
    const cycles = await repeat(runs, () => eachJob((job) => profile((marks) => stack.start(COMMANDS[job], marks))));
    report("5 nodes, in seconds of one processor", await eachJob((job) => middle(cycles.map((cycle) => cycle[job]))));
  });
});

part("timeline", { servers: 3, agents: 2, k3s: BENCH_KIND as JourneyOptions["k3s"], freshStack: true }, (lab) => {
  test("install, upgrade and reset", async () => {
    const { olderPatch, current } = lab.versions;
    const jobs = [
      { job: "install", version: olderPatch, command: COMMANDS.install },
      { job: "upgrade", version: current, command: COMMANDS.install },
      { job: "reset", version: current, command: COMMANDS.reset },
    ];
    for (const { job, version, command } of jobs) {
      await lab.configure((config) => (config.version = version));
      const lines = await timedLines(lab.spawn("pulumi", "--non-interactive", "--color=never", ...command));
      console.log(`\n${job} on ${lab.kind}, in seconds: ${lines.at(-1).seconds.toFixed(1)}`);
      for (const [node, steps] of Object.entries(timelineOf(lines))) console.log(`  ${node}: ${steps.join("; ")}`);
    }
  });
});

part("ten", { servers: 3, agents: 7 }, (lab) => {
  let stack: Stack;

  test("10 nodes", async () => {
    stack = await Stack.create(lab, "ten", listed(lab));
    const counts = await countCycle(stack);
    report("10 nodes", rowsOf(medians(await repeat(runs, () => timeLife(stack))), counts));
  });

  test("far away", async () => {
    await succeeds(lab.run(join(import.meta.dirname, "delay-link.sh"), "25", join(lab.scratch, "switch")));
    const ping = () => succeeds(lab.run("busybox", "ping", "-c", "2", String(stack.config.nodes.agent1.host)));
    const pinged = await eventually(ping, { timeout: 30_000 }).then(ping);
    report(`10 nodes, ${pinged.trim().split("\n").at(-1)}`, rowsOf(await timeCycles(stack)));
  });
});

part("hundred", { servers: 3, agents: 97 }, (lab) => {
  test("100 nodes", async () => {
    report("100 nodes, run once", rowsOf(await timeLife(await Stack.create(lab, "hundred", listed(lab)))));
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
    const cost = await measure((marks) => stack.start(["preview"], { PULUMI_SKIP_CHECKPOINTS: "true", ...marks }));
    report("1,000 labelled nodes, PULUMI_SKIP_CHECKPOINTS, run once", { "first preview": shown(cost) });
  });
});
