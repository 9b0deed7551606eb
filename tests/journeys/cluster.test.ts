import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../lab/harness";
import { cli, deployment, eachNode, etcdMembers, expectRestored, failedUp, get } from "./support/cluster";
import { invocation, previewed, readyNodes, rebuild, snapshots, succeeds } from "./support/cluster";
import { bindLocalVolume, budget, cordoned, identity, startProbe } from "./support/workloads";

const SERVERS = ["server1", "server2", "server3"];
const ALL = ["agent1", "agent2", ...SERVERS];
const RC_LOCAL = "#!/bin/sh -e\n# the owner's own\ntouch /run/own-line\nexit 0\n";

journey("the whole life of three servers and two agents", { servers: 3, agents: 2 }, (lab) => {
  const { olderMinor, olderPatch, current, broken } = lab.versions;
  let [before, listed, original, stopProbe] = [];

  test("bad input is reported whole, before any connection", async () => {
    await lab.exec("agent1", "cat >/etc/rc.local; chmod 755 /etc/rc.local", { stdin: RC_LOCAL });
    before = await snapshots(lab);
    const logins = await eachNode(ALL, (node) => lab.sshLogins(node));
    await lab.configure((config) => Object.assign(config, { agentConfig: { disable: "traefik" }, verison: "x" }));
    const output = await failedUp(lab);
    expect(output).toContain('k3s:verison: unknown key; did you mean "version"?');
    expect(output).toContain("k3s:agentConfig.disable: is for servers only");
    expect(await eachNode(ALL, (node) => lab.sshLogins(node))).toEqual(logins);
    await lab.configure((config) => delete config.agentConfig && delete config.verison);
  });

  test("up ends with five Ready nodes and a running workload", async () => {
    await lab.configure((config) => {
      config.version = olderMinor ?? olderPatch;
      config.addons = { manifests: { web: { objects: [deployment("web", 2), budget(1)] } } };
      config.nodes.agent1.labels = { tier: "front", "node-role.kubernetes.io/worker": "true" };
      config.nodes.server3.taints = ["dedicated=control:NoSchedule"];
      listed = structuredClone(config.nodes);
    });
    const { output } = await lab.up();
    expect(output).toMatch(/\[server2\] joining through server\d/);
    expect(await readyNodes(lab)).toEqual(ALL);
    expect((await get(lab, "deployment", "web")).status.availableReplicas).toBe(2);
    expect((await get(lab, "node", "agent1")).metadata.labels).toMatchObject({
      tier: "front",
      "node-role.kubernetes.io/worker": "true",
    });
    expect((await get(lab, "node", "server3")).spec.taints).toEqual([
      { key: "dedicated", value: "control", effect: "NoSchedule" },
    ]);
    expect(await lab.kubectl("config", "current-context")).toBe("lab\n");
    expect(existsSync(join(lab.home, ".kube", "config"))).toBe(false);
    expect(
      await lab.exec(
        "server1",
        "stat -c %a /etc/rancher/k3s /etc/rancher/k3s/config.yaml; readlink /usr/local/bin/kubectl",
      ),
    ).toBe("700\n600\nk3s\n");
    expect(await lab.exec("server1", "grep -r cluster-init /etc/rancher/k3s || :")).toBe("");
    original = await identity(lab);
  });

  test("an unchanged up changes nothing and opens no connection", async () => {
    const logins = await eachNode(ALL, (node) => lab.sshLogins(node));
    await lab.up("--expect-no-changes");
    expect(await eachNode(ALL, (node) => lab.sshLogins(node))).toEqual(logins);
    await lab.refresh("--expect-no-changes");
  });

  test("refresh shows just what was edited by hand, and up repairs it", async () => {
    const untouched = await eachNode(["server2", "agent1"], (node) => invocation(lab, node));
    await lab.exec("server2", "echo 128 >/proc/sys/net/core/somaxconn");
    await lab.exec("agent1", "sed -i /kmsg/d /etc/rc.local");
    await lab.exec("server1", "echo 'debug: true' >>/etc/rancher/k3s/config.yaml");
    await lab.exec("agent2", "cd /usr/local/bin; cp k3s edited; echo x >>edited; mv edited k3s");
    await lab.exec("server3", "systemctl stop k3s; rm /etc/systemd/system/k3s.service; systemctl mask k3s");

    await lab.refresh();
    expect(await previewed(lab)).toEqual([
      "update Install k3s-agent2",
      "update Install k3s-server1",
      "update Install k3s-server3",
      "update RcLocal k3s-agent1",
      "update Sysctls k3s-server2",
    ]);
    expect((await lab.pulumi("preview", "--diff")).output).toContain("/etc/rancher/k3s/config.yaml differs");

    await lab.up();
    await lab.refresh("--expect-no-changes");
    expect(await readyNodes(lab)).toEqual(ALL);
    expect(await lab.exec("server2", "cat /proc/sys/net/core/somaxconn")).toBe("32768\n");
    expect(await lab.exec("server1", "cat /etc/rancher/k3s/config.yaml")).not.toContain("debug");
    expect(await eachNode(["server2", "agent1"], (node) => invocation(lab, node))).toEqual(untouched);
  });

  test("the state holds no secret in clear, and no long provider text", async () => {
    const { stdout: state } = await lab.pulumi("stack", "export");
    const token = (await lab.exec("server1", "cat /var/lib/rancher/k3s/server/token")).trim().split(":").at(-1);
    const key = /client-key-data: (\S+)/.exec(
      (await lab.pulumi("stack", "output", "kubeconfig", "--show-secrets")).stdout,
    )[1];
    expect([token, key, "PRIVATE KEY"].filter((secret) => state.includes(secret))).toEqual([]);
    const stubs = JSON.parse(state).deployment.resources.flatMap(({ outputs }) => outputs?.__provider ?? []);
    expect(stubs.length).toBeGreaterThan(ALL.length);
    expect(Math.max(...stubs.map((stub) => stub.length))).toBeLessThan(200);
  });

  test("an upgrade takes a snapshot, passes the gate for each node, and keeps a cordon that it found", async () => {
    stopProbe = await startProbe(lab, SERVERS);
    await lab.kubectl("cordon", "server2");
    const gate = 'kubectl --cache-dir /tmp/kubectl get node "$NODE_NAME" -o name >>/tmp/gated';
    await lab.configure((config) =>
      Object.assign(config, { version: current, upgrade: { gate, waive: "etcd-patch" } }),
    );

    expect((await lab.up()).output).toMatch(/saved the snapshot before-upgrade-server\d/);
    const versions = (await get(lab, "nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion);
    expect(versions).toEqual(ALL.map(() => current));
    expect(await readyNodes(lab)).toEqual(ALL);
    expect(await cordoned(lab)).toEqual(["server2"]);
    expect(await lab.exec("server1", "sort /tmp/gated")).toBe(ALL.map((node) => `node/${node}\n`).join(""));
    await lab.kubectl("uncordon", "server2");
    await lab.configure((config) => delete config.upgrade);
  });

  test.runIf(broken)(
    "a release that fails to start is rolled back on the first server and reaches no other",
    async () => {
      const before = await eachNode(ALL, (node) => invocation(lab, node));
      await lab.configure((config) => (config.version = broken));
      const [, tried] = /(server\d) was rolled back and runs as before, on v1.34.3\+k3s1/.exec(await failedUp(lab));
      const after = await eachNode(ALL, (node) => invocation(lab, node));
      expect(ALL.filter((node) => before[node] !== after[node])).toEqual([tried]);
      expect(await eachNode(ALL, (node) => lab.exec(node, "k3s --version | grep -o 'v1.*k3s.'"))).toEqual(
        await eachNode(ALL, async () => `${current}\n`),
      );
      expect(await cordoned(lab)).toEqual([]);

      await lab.configure((config) => (config.version = "1.34.3"));
      await lab.up();
      expect(await eachNode(ALL, (node) => invocation(lab, node))).toEqual(after);
    },
  );

  test("all the while two servers answered, a replica was available and no write was lost", async () => {
    const rounds = await stopProbe();
    expect(Math.min(...rounds.map(({ answering }) => answering))).toBe(2);
    expect(Math.min(...rounds.map(({ available }) => available))).toBe(1);
    const stored = (await get(lab, "configmaps")).items.map(({ metadata }) => metadata.name);
    const acknowledged = rounds.flatMap(({ written }) => written ?? []);
    expect(acknowledged.length).toBeGreaterThan(20);
    expect(acknowledged.filter((name) => !stored.includes(name))).toEqual([]);
  });

  test("a rebooted node is Ready again", async () => {
    const bootId = async () => (await get(lab, "node", "agent1")).status.nodeInfo.bootID;
    const earlier = await bootId();
    // By its power switch, since an orderly shutdown waits 90 s for the containers.
    await lab.stop("agent1");
    await lab.start("agent1");
    await eventually(async () => {
      expect(await bootId()).not.toBe(earlier);
      expect(await readyNodes(lab)).toEqual(ALL);
    });
    await lab.exec("agent1", "test -e /run/own-line");
  });

  test("three servers shrink to one, without the first server, and their machines are as before", async () => {
    await bindLocalVolume(lab, "server2");
    await lab.configure((config) => {
      delete config.nodes.server1;
      delete config.nodes.server2;
      config.removal = { discardVolumes: "server2" };
    });
    await lab.up();
    expect(await etcdMembers(lab, "server3")).toEqual(["server3"]);
    expect(await readyNodes(lab)).toEqual(["agent1", "agent2", "server3"]);
    expect(await identity(lab)).toEqual(original);
    expect(await lab.exec("agent1", "cat /etc/rancher/k3s/config.yaml.d/10-join.yaml")).toContain(
      await lab.address("server3"),
    );
    await expectRestored(lab, before, ["server1", "server2"]);
  });

  test("one grows back to three, and no running node restarts", async () => {
    const running = await eachNode(["server3", "agent1"], (node) => invocation(lab, node));
    await lab.configure((config) => Object.assign(config.nodes, { server1: listed.server1, server2: listed.server2 }));
    await lab.up();
    expect(await etcdMembers(lab, "server1")).toEqual(SERVERS);
    expect(await eachNode(["server3", "agent1"], (node) => invocation(lab, node))).toEqual(running);
  });

  test("three blank machines do not become a new cluster, and restore brings the data back", async () => {
    const file = join(lab.scratch, "backup.age");
    await lab.kubectl("create", "configmap", "precious", "--from-literal=answer=42");
    await succeeds(cli(lab, "snapshot", file));
    await rebuild(lab, ...SERVERS);
    Object.assign(before, await snapshots(lab, SERVERS));
    expect(await failedUp(lab)).toContain("Bring it back from a snapshot with `k3s-pulumi restore`");

    expect((await cli(lab, "restore", file)).output).toContain("Nothing was changed");
    await succeeds(cli(lab, "restore", file, "--yes"));
    expect((await get(lab, "configmap", "precious")).data).toEqual({ answer: "42" });
    expect(await identity(lab)).toEqual(original);
    expect(await etcdMembers(lab, "server3")).toEqual(SERVERS);
    expect(await readyNodes(lab)).toEqual(ALL);
  });

  test("destroy leaves no difference", async () => {
    await lab.destroy();
    await expectRestored(lab, before);
    expect(await eachNode(ALL, (node) => lab.exec(node, "pgrep -c 'k3s|kube|containerd|etcd|pause' || :"))).toEqual(
      await eachNode(ALL, async () => "0\n"),
    );
  });
});
