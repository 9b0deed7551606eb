// What scripts/faults runs: clusters side by side, each living one interrupted life after another.
import { expect, test } from "vitest";
import { journey } from "../lab/harness";
import type { Roles } from "../lab/watch/stack";
import { faults } from "./faults";
import { jobs, Life, plans } from "./life";

const seed = Number(process.env.FAULTS_SEED);
const wanted = Number(process.env.FAULTS_COUNT);
const deadline = Date.now() + 1000 * Number(process.env.FAULTS_SECONDS);

const CLUSTERS: Record<string, Roles> = {
  "three-servers": { spare1: "server", spare2: "server", spare3: "server", spare4: "agent" },
  "two-servers": { spare5: "server", spare6: "server" },
  "one-server": { spare7: "server", spare8: "agent" },
};

journey(`faults with seed ${seed}`, { servers: 0, spare: 8, k3s: "instant", smallDisks: true }, (lab) => {
  test("every interruption heals", async () => {
    const lives = await Promise.all(Object.entries(CLUSTERS).map(([name, roles]) => Life.on(lab, name, roles)));
    const healed = () => lives.flatMap((life) => life.healed);

    const live = async (life: Life, index: number) => {
      for (const job of jobs) await life.undisturbed(job);
      for (const plan of await plans(seed * lives.length + index, wanted)) {
        for (const job of jobs) {
          if (Date.now() > deadline) return;
          await (job === plan.abandoned ? life.abandon(job, plan) : life.disturbed(job, plan));
          console.log(`${life.stack.name}: ${job} has healed; ${healed().length} interruptions so far`);
          if (job === plan.abandoned) break;
        }
        if (healed().length >= wanted) return;
      }
    };
    const failures = await Promise.all(
      lives.map((life, index) =>
        live(life, index).then(
          () => [],
          (error) => (console.error(error), [life.stack.name]),
        ),
      ),
    );

    const count = (job, fault) => healed().filter((one) => one.job === job && one.fault === fault).length;
    const row = (job) => Object.fromEntries(faults.map((fault) => [fault, count(job, fault)]));
    console.table(Object.fromEntries(jobs.map((job) => [job, row(job)])));
    console.log(`${healed().filter((one) => one.byDestroy).length} of them were followed by destroy, not by up`);
    expect(failures.flat(), "clusters that did not heal").toEqual([]);
    expect(healed().length).toBeGreaterThan(0);
  });
});
