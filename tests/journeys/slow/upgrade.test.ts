import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { deployment, eachNode, failedUp, get, invocation, previewed, readyNodes } from "../support/cluster";

const SERVERS = ["server1", "server2", "server3"];
const ALL = ["agent1", "agent2", ...SERVERS];

const budget = (minAvailable: number) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name: "keep-web", namespace: "default" },
  spec: { minAvailable, selector: { matchLabels: { app: "web" } } },
});

journey("upgrades of three servers and two agents", { servers: 3, agents: 2 }, (lab) => {
  const versions = async () => (await get(lab, "nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion);
  const cordoned = async () =>
    (await get(lab, "nodes")).items.filter(({ spec }) => spec.unschedulable).map(({ metadata }) => metadata.name);
  let probe;

  test("a cluster starts on an older minor release", async () => {
    await lab.configure((config) => {
      config.version = "1.33.4";
      config.addons = { manifests: { web: { objects: [deployment("web", 2), budget(1)] } } };
    });
    await lab.up();
    const kubeconfig = join(lab.scratch, "kubeconfig");
    await writeFile(kubeconfig, (await lab.pulumi("stack", "output", "kubeconfig", "--show-secrets")).stdout);
    probe = lab.spawn(
      "node",
      "tests/journeys/support/probe.mjs",
      kubeconfig,
      ...(await Promise.all(SERVERS.map((node) => lab.address(node)))),
    );
    await eventually(() => expect(probe.output()).toContain("probe-0"));
  });

  test("preview refuses the etcd gate, and a change to what is fixed", async () => {
    await lab.configure((config) =>
      Object.assign(config, { version: lab.versions.olderPatch, network: { podCidr: "10.50.0.0/16" } }),
    );
    expect((await lab.pulumi("preview")).output).toContain("k3s:network.podCidr is fixed when the cluster is created");
    await lab.configure((config) => delete config.network);
    const { code, output } = await lab.pulumi("preview");
    expect(code).not.toBe(0);
    expect(output).toContain("safe to reach only from v1.33.7+k3s3");
  });

  test("the minor upgrade, waived, takes a snapshot and rolls every node", async () => {
    await lab.configure((config) => (config.upgrade = { waive: "etcd-patch" }));
    expect(await previewed(lab)).toEqual([
      ...ALL.map((node) => `update Install k3s-${node}`),
      "update Roster k3s",
      "update Staging k3s",
    ]);
    const { output } = await lab.up();
    expect(output).toMatch(/saved the snapshot before-upgrade-server\d/);
    expect(await versions()).toEqual(ALL.map(() => lab.versions.olderPatch));
  });

  test("the patch upgrade passes the gate for each node, and keeps the operator's cordon", async () => {
    await lab.kubectl("cordon", "server2");
    const gate = 'kubectl get node "$NODE_NAME" -o name >>/tmp/gated';
    await lab.configure((config) => Object.assign(config, { version: "1.34.3", upgrade: { gate } }));
    await lab.up();
    expect(await versions()).toEqual(ALL.map(() => lab.versions.current));
    expect(await readyNodes(lab)).toEqual(ALL);
    expect(await cordoned()).toEqual(["server2"]);
    expect((await lab.exec("server1", "sort /tmp/gated")).trim().split("\n")).toEqual(
      ALL.map((node) => `node/${node}`),
    );
    await lab.kubectl("uncordon", "server2");
  });

  test("a release that fails to start is rolled back on the first server and reaches no other", async () => {
    const before = await eachNode(ALL, (node) => invocation(lab, node));
    await lab.configure((config) => Object.assign(config, { version: "v1.34.3+k3s2", upgrade: {} }));
    const [, tried] = /(server\d) was rolled back and runs as before, on v1.34.3\+k3s1/.exec(await failedUp(lab));
    const after = await eachNode(ALL, (node) => invocation(lab, node));
    expect(ALL.filter((node) => before[node] !== after[node])).toEqual([tried]);
    expect(await eachNode(ALL, (node) => lab.exec(node, "k3s --version | grep -o 'v1.*k3s.'"))).toEqual(
      await eachNode(ALL, async () => `${lab.versions.current}\n`),
    );
    expect(await cordoned()).toEqual([]);

    await lab.configure((config) => (config.version = "1.34.3"));
    await lab.up();
    expect(await eachNode(ALL, (node) => invocation(lab, node))).toEqual(after);
  });

  test("all the while two servers answered, a replica was available and no write was lost", async () => {
    const rounds = (await probe.stop()).stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(Math.min(...rounds.map(({ answering }) => answering))).toBe(2);
    expect(Math.min(...rounds.map(({ available }) => available))).toBe(1);
    const stored = (await get(lab, "configmaps")).items.map(({ metadata }) => metadata.name);
    const acknowledged = rounds.flatMap(({ written }) => written ?? []);
    expect(acknowledged.length).toBeGreaterThan(20);
    expect(acknowledged.filter((name) => !stored.includes(name))).toEqual([]);
  });

  test("a drain that a budget blocks names it, and uncordons", async () => {
    await lab.kubectl("patch", "pdb", "keep-web", "--type=merge", "-p", '{"spec":{"minAvailable":2}}');
    const [
      {
        spec: { nodeName },
      },
    ] = (await get(lab, "pods", "-l", "app=web")).items;
    const before = await invocation(lab, nodeName);
    await lab.configure((config) => {
      config.nodes[nodeName].config = { "kubelet-arg": "max-pods=100" };
      config.upgrade = { drain: { timeout: 3 } };
    });
    expect(await failedUp(lab)).toContain("The PodDisruptionBudget default/keep-web allows no disruption");
    expect(await cordoned()).toEqual([]);
    expect(await invocation(lab, nodeName)).toBe(before);
  });
});
