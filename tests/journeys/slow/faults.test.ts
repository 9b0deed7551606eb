// A quick, seeded sample of what scripts/faults does at length, and the counts that speed rests on.
import { readFile, rm, truncate } from "node:fs/promises";
import { expect, test } from "vitest";
import { watchedRun } from "../../faults/faults";
import { jobs, Life, type Plan, plans } from "../../faults/life";
import { journey, type Lab } from "../../lab/harness";
import { Stack, UNATTENDED } from "../../lab/watch/stack";
import type { RoundTrip } from "../../lab/watch/tap";
import { expectRestored, snapshots } from "../support/cluster";

const UP = ["up", ...UNATTENDED];
const DESTROY = ["destroy", ...UNATTENDED];
/** For each node, on average. */
const MOST_ROUND_TRIPS = { install: 55, upgrade: 45, removal: 30, destroy: 20 };

/** How often a wait asks the same again depends on the machine's load. */
function withoutPolls(trips: RoundTrip[]) {
  const byNode = [...Map.groupBy(trips, ({ host }) => host).values()];
  return byNode.flatMap((own) => own.filter(({ request }, index) => request !== own[index - 1]?.request));
}

/** The lab's nodes have no curl, so this one gets the host's, with its libraries. */
async function lendCurl(lab: Lab, node: string) {
  const pack = `curl=$(command -v curl); tar -ch --transform 's,.*/,,' $curl $(ldd $curl | grep -o '/[^ ]*') | base64`;
  const unpack = `mkdir /opt/curl && base64 -d | tar -xC /opt/curl &&
    echo 'exec /opt/curl/ld-* --library-path /opt/curl /opt/curl/curl "$@"' | install /dev/stdin /usr/bin/curl`;
  await lab.exec(node, unpack, { stdin: (await lab.run("sh", "-c", pack)).stdout });
}

journey("faults and counts", { servers: 1, agents: 2, spare: 5, k3s: "instant", smallDisks: true }, (lab) => {
  test.concurrent("a node takes one connection and few round trips, and every job heals after a fault", async () => {
    const life = await Life.on(lab, "life", { spare1: "server", spare2: "agent" });
    for (const job of jobs) {
      const { connections, roundTrips } = await life.undisturbed(job);
      expect(connections, job).toEqual([...new Set(connections)]);
      expect(withoutPolls(roundTrips).length / connections.length, job).toBeLessThanOrEqual(MOST_ROUND_TRIPS[job]);
    }

    const [plan] = await plans(1, 1);
    const sample = { install: "disk", upgrade: "power", removal: "link", destroy: "kill" } as const;
    for (const job of jobs) {
      const [{ at, afterMs }] = plan.strikes[job];
      const once: Plan = {
        ...plan,
        strikes: { ...plan.strikes, [job]: [{ fault: sample[job], at: at * 0.8, afterMs }] },
      };
      await life.disturbed(job, once);
    }
    expect(life.healed).toEqual(jobs.map((job) => ({ job, fault: sample[job] })));
  });

  test.concurrent("an added agent fetches k3s itself, and no other agent is disturbed", async () => {
    const stack = await Stack.create(lab, "growing", { server1: "server", agent1: "agent" });
    await stack.succeed(UP);
    expect((await watchedRun(stack, UP)).connections, "of an unchanged run").toEqual([]);

    await lendCurl(lab, "agent2");
    await stack.list({ server1: "server", agent1: "agent", agent2: "agent" });
    await stack.configure((config) => (config.artifacts.fetchOnNodes = true));
    const { code, output, connections } = await watchedRun(stack, UP);
    expect(code, output).toBe(0);
    expect(connections.map((host) => stack.nodeAt(host)).sort()).toEqual(["agent2", "server1"]);
    const fetched = (await readFile(lab.mirrorLog, "utf8")).split("\n").filter((line) => line.endsWith("/k3s"));
    expect(fetched.join("\n")).toContain(await lab.address("agent2"));
  });

  test.concurrent("destroy undoes a claim that never got into the state, and outlasts a reboot halfway", async () => {
    const before = await snapshots(lab, ["spare4"]);
    const stack = await Stack.create(lab, "unsaved", { spare4: "server" });
    const { output } = await watchedRun(stack, UP, { fault: "disk", step: /flock -n/, afterMs: 0 });
    expect(output).toMatch(/k3s:Claim \S+ \*\*creating failed/);
    await lab.exec("spare4", "test -d /var/lib/k3s-pulumi");
    await stack.succeed(DESTROY);
    await expectRestored(lab, before);

    await stack.succeed(UP);
    const afterTheStop = { fault: "power", step: /umount -c|ip -o link/, afterMs: 0 } as const;
    expect((await watchedRun(stack, DESTROY, afterTheStop)).struck).toBeDefined();
    await stack.succeed(DESTROY);
    await expectRestored(lab, before);
  });

  test.concurrent("state that a kill has left with empty attributes is whole once they are deleted", async () => {
    const stack = await Stack.create(lab, "attributes", { spare5: "server" });
    await stack.succeed(UP);
    await truncate(`${stack.stateFile}.attrs`);
    expect((await stack.start(UP).finished).output).toContain("failed to load checkpoint: EOF");
    await rm(`${stack.stateFile}.attrs`);
    await stack.succeed([...UP, "--expect-no-changes"]);
  });

  test.concurrent(
    "of two stacks that start on one node at once, one is refused, and destroy still restores it",
    async () => {
      const before = await snapshots(lab, ["spare3"]);
      const rivals = await Promise.all(["one", "other"].map((name) => Stack.create(lab, name, { spare3: "server" })));
      const runs = await Promise.all(rivals.map((stack) => stack.start(UP).finished));
      const refused = runs.filter(({ code }) => code !== 0);
      expect(refused, runs.map(({ output }) => output).join("\n")).toHaveLength(1);
      expect(refused[0].output).toMatch(/another run is changing this machine|of another stack/);

      await rivals[runs.indexOf(refused[0])].succeed(DESTROY);
      expect(await lab.exec("spare3", "systemctl is-active k3s")).toBe("active\n");
      await rivals[1 - runs.indexOf(refused[0])].succeed(DESTROY);
      await expectRestored(lab, before);
    },
  );
});
