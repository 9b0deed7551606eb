// What scripts/bench runs.
import { cpus, loadavg, totalmem } from "node:os";
import { afterEach, beforeAll, test } from "vitest";
import { journey, type Lab } from "../lab/harness";
import { type Roles, Stack, UNATTENDED } from "../lab/watch/stack";
import { type ByJob, countCycle, eachJob, medians, timeJob } from "./cycle";
import { type Cost, repeat, shown, typical } from "./measure";

const runs = Number(process.env.BENCH_RUNS);

function listed(lab: Lab): Roles {
  return Object.fromEntries(lab.nodes.map((node) => [node, node.startsWith("server") ? "server" : "agent"]));
}

function report(title: string, rows: object): void {
  console.log(`\n${title}`);
  console.table(rows);
}

async function timeCycles(stack: Stack): Promise<ByJob<Cost>> {
  return medians(await repeat(runs, () => eachJob((job) => timeJob(stack, job))));
}

beforeAll(() => {
  const memory = Math.round(totalmem() / 2 ** 30);
  console.log(`${cpus().length} x ${cpus()[0].model}, ${memory} GiB, load ${loadavg()[0]}, medians of ${runs}`);
});

afterEach(() => console.log(`load ${loadavg()[0]}`));

journey("five nodes", { servers: 3, agents: 2, k3s: "instant" }, (lab) => {
  test("an empty program", async () => {
    const stack = await Stack.create(lab, "empty", {}, 'require("@pulumi/pulumi");');
    await stack.succeed(["up", ...UNATTENDED]);
    report("An empty program", { up: shown(typical(await repeat(runs, () => timeJob(stack, "re-run")))) });
  });

  test("3 servers and 2 agents", async () => {
    const stack = await Stack.create(lab, "five", listed(lab));
    const counts = await countCycle(stack);
    const ours = await timeCycles(stack);
    report("3 servers and 2 agents", await eachJob((job) => ({ ...shown(ours[job]), ...counts[job] })));
  });
});
