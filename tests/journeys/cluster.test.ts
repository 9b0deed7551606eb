import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../lab/harness";
import {
  deployment,
  eachNode,
  expectRestored,
  failedUp,
  get,
  invocation,
  previewed,
  readyNodes,
  snapshots,
} from "./support/cluster";

const ALL = ["agent1", "agent2", "server1", "server2", "server3"];
const RC_LOCAL = "#!/bin/sh -e\n# the owner's own\ntouch /run/own-line\nexit 0\n";

journey("three servers and two agents, from blank machines and back", { servers: 3, agents: 2 }, (lab) => {
  let before;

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
      config.addons = { manifests: { web: { objects: [deployment("web", 2)] } } };
      config.nodes.agent1.labels = { tier: "front", "node-role.kubernetes.io/worker": "true" };
      config.nodes.server3.taints = ["dedicated=control:NoSchedule"];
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
  });

  test("an unchanged up changes nothing and opens no connection", async () => {
    const logins = await eachNode(ALL, (node) => lab.sshLogins(node));
    await lab.up("--expect-no-changes");
    expect(await eachNode(ALL, (node) => lab.sshLogins(node))).toEqual(logins);
    await lab.refresh("--expect-no-changes");
  });

  test("refresh shows just what was edited by hand, and up mends it", async () => {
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

  test("destroy leaves no difference", async () => {
    await lab.destroy();
    await expectRestored(lab, before);
    expect(await eachNode(ALL, (node) => lab.exec(node, "pgrep -c 'k3s|kube|containerd|etcd|pause' || :"))).toEqual(
      await eachNode(ALL, async () => "0\n"),
    );
  });

  test("a join that cannot succeed names its cause, and destroy still leaves no difference", async () => {
    await lab.configure((config) => (config.nodes.agent2.config = { "kubelet-arg": ["no-such-flag=1"] }));
    expect(await failedUp(lab)).toMatch(/agent2: k3s fails to start:[^]*no-such-flag/);
    await lab.destroy();
    await expectRestored(lab, before);
  });
});
