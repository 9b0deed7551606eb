// What a run asks of the nodes. On a slow link each round trip is a wait, and on a small node so is each kubectl.
import { expect, test } from "vitest";
import { blank, NEXT_PATCH, succeeds } from "./support";

test("three servers and two agents take few round trips, logins included, and few calls of kubectl", async () => {
  const { world, stack } = await blank("cp1 cp2 cp3 w1 w2");
  world.delayLinks(50);
  const jobs = [
    { job: "install", run: () => stack.up(), roundTrips: 184, kubectl: 55 },
    { job: "re-run", run: () => stack.up(), roundTrips: 0, kubectl: 0 },
    { job: "refresh", run: () => stack.refresh(), roundTrips: 20, kubectl: 10 },
    { job: "upgrade", run: () => stack.set("version", NEXT_PATCH).up(), roundTrips: 181, kubectl: 114 },
    { job: "destroy", run: () => stack.destroy(), roundTrips: 63, kubectl: 3 },
  ];
  for (const { job, run, roundTrips, kubectl } of jobs) {
    world.resetCounts();
    await succeeds(run());
    const calls = world.steps.filter(({ script }) => script.includes(" kubectl --kubeconfig"));
    expect.soft(world.roundTrips.length, `round trips of the ${job}`).toBeLessThanOrEqual(roundTrips);
    expect.soft(calls.length, `kubectl in the ${job}`).toBeLessThanOrEqual(kubectl);
    expect(world.roundTrips.length > 0 && calls.length > 0, job).toBe(job !== "re-run");
  }
});
