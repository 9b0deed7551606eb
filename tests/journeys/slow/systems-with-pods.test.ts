import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, deployment, eachNode, expectRestored, get, snapshots, succeeds } from "../support/cluster";

const flavours = { server1: "read-only-usr", agent1: "openrc+busybox" };

journey("pods under OpenRC and with a read-only /usr", { agents: 1, flavours, freshStack: true }, (lab) => {
  const sleepers = () => eachNode(lab.nodes, (node) => lab.exec(node, "pgrep --full '^sleep 86400' || :"));
  let blank;

  test("a pod runs on each node", async () => {
    await lab.configure((config) =>
      Object.assign(config, { dns: { mode: "none" }, upgrade: { drain: { enabled: false } } }),
    );
    blank = await snapshots(lab);
    await lab.up();
    for (const nodeName of lab.nodes)
      await lab.kubectl("apply", "-f", "-", { stdin: JSON.stringify(deployment(nodeName, 1, { nodeName })) });
    const ready = async () => (await get(lab, "deployments")).items.map(({ status }) => status.readyReplicas);
    await eventually(async () => expect(await ready()).toEqual([1, 1]), { timeout: 60_000 });
  });

  test("it outlives a restart of k3s", async () => {
    const before = await sleepers();
    expect(before.agent1).toMatch(/^\d+\n$/);
    await succeeds(cli(lab, "restart", "agent1", "--yes"));
    expect(await sleepers()).toEqual(before);
  });

  test("destroy ends the pods and their shims, and leaves no difference", async () => {
    await lab.destroy();
    await expectRestored(lab, blank);
    const living = "ps -eo stat,comm | grep -E '^[^Z].* (sleep|containerd|k3s)' || :";
    expect(await eachNode(lab.nodes, (node) => lab.exec(node, living))).toEqual({ server1: "", agent1: "" });
  });
});
