// What the order of resources and the memory of killed runs assume of Pulumi's engine, on the real one.
import { expect, test } from "vitest";
import { watchedRun } from "../../faults/faults";
import { journey } from "../../lab/harness";
import { Stack, UNATTENDED } from "../../lab/watch/stack";
import { expectRestored, snapshots } from "../support/cluster";

const UP = ["up", ...UNATTENDED];
const DESTROY = ["destroy", ...UNATTENDED];

journey("killed and targeted runs", { servers: 1, agents: 2, k3s: "instant" }, (lab) => {
  const isInstalled = async (node) => (await lab.exec(node, "ls /usr/local/bin")).includes("k3s");
  const resources = async () => JSON.parse((await stack.succeed(["stack", "export"])).stdout).deployment.resources;
  const urnOf = async (ending) => (await resources()).find(({ urn }) => urn.endsWith(ending)).urn;
  let stack: Stack, before;

  test("with --continue-on-error, nothing is installed after one node's preparation has failed", async () => {
    before = await snapshots(lab);
    stack = await Stack.create(lab, "flags", { server1: "server", agent1: "agent", agent2: "agent" });
    await stack.configure((config) => (config.nodes.agent1.prep = { services: ["no-such.service"] }));
    const { code, output } = await stack.start([...UP, "--continue-on-error"]).finished;
    expect(code).not.toBe(0);
    expect(output).toContain("no-such.service");
    expect(await isInstalled("server1")).toBe(false);

    await stack.configure((config) => delete config.nodes.agent1.prep);
    await stack.succeed(UP);
  });

  test("a plain up undoes the edit of a killed run, and the next opens no connection", async () => {
    const config = () => lab.exec("agent1", "cat /etc/rancher/k3s/config.yaml");
    await stack.configure((config) => (config.nodes.agent1.config = { "kubelet-arg": "max-pods=99" }));
    await watchedRun(stack, UP, { fault: "kill", step: /systemctl (re)?start/, afterMs: 0 });
    expect(await config()).toContain("max-pods=99");
    await stack.succeed(["cancel", "--yes"]);

    await stack.configure((config) => delete config.nodes.agent1.config);
    await stack.succeed(UP);
    expect(await config()).not.toContain("max-pods");
    expect((await watchedRun(stack, [...UP, "--expect-no-changes"])).connections).toEqual([]);
    await stack.succeed([...UP, "--refresh", "--expect-no-changes"]);
  });

  test("an up that targets only an unlisted node is refused, and leaves it installed", async () => {
    const target = ["--target", await urnOf("Install::k3s-agent2")];
    let entry;
    await stack.configure((config) => {
      entry = config.nodes.agent2;
      delete config.nodes.agent2;
    });
    const { code, output } = await stack.start([...UP, ...target]).finished;
    expect(code).not.toBe(0);
    expect(output).toContain("agent2: it has not left the cluster");
    expect(await isInstalled("agent2")).toBe(true);

    await stack.configure((config) => (config.nodes.agent2 = entry));
    await stack.succeed([...UP, "--refresh", "--expect-no-changes"]);
  });

  test("a targeted destroy takes only the node that it names, and the next up installs it again", async () => {
    await stack.succeed([...DESTROY, "--target", await urnOf("NodePrep::k3s-agent1"), "--target-dependents"]);
    expect(await Promise.all(["server1", "agent1", "agent2"].map(isInstalled))).toEqual([true, false, true]);
    await stack.succeed(UP);
    expect(await isInstalled("agent1")).toBe(true);

    await stack.succeed(DESTROY);
    await expectRestored(lab, before);
  });
});
