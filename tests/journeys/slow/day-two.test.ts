import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import {
  cli,
  eachNode,
  etcdMembers,
  expectRestored,
  failedUp,
  invocation,
  previewed,
  snapshots,
  succeeds,
} from "../support/cluster";

const ALL = ["server1", "spare1", "spare2", "agent1"];
const AWKWARD_TOKEN = `it's "$HOME" 100% \`id\` #1: {a}`;

journey("edits of a running cluster", { servers: 1, agents: 1, spare: 2, k3s: "instant" }, (lab) => {
  const node = async (name) => JSON.parse(await lab.exec("server1", `k3s kubectl get node ${name} -o json`));
  const output = async (name) => (await lab.pulumi("stack", "output", name, "--show-secrets")).stdout;
  const restartedBy = async (work, names = ALL) => {
    const before = await eachNode(names, (name) => invocation(lab, name));
    await work();
    const after = await eachNode(names, (name) => invocation(lab, name));
    return names.filter((name) => before[name] !== after[name]);
  };
  let blank;

  test("one server on SQLite, whose snapshot is encrypted and can be restored with the state lost", async () => {
    blank = await snapshots(lab);
    await lab.configure((config) => (config.datastore = "sqlite"));
    await lab.up();
    const file = join(lab.scratch, "sqlite.age");
    await lab.exec("server1", "k3s kubectl annotate node server1 era=first");
    await succeeds(cli(lab, "snapshot", file));
    const token = (await lab.exec("server1", "cat /var/lib/rancher/k3s/server/token")).trim().split(":").at(-1);
    expect((await readFile(file)).includes(token)).toBe(false);

    await lab.exec(
      "server1",
      `k3s kubectl patch node server1 --type merge -p '{"metadata":{"annotations":{"era":"second"}}}'`,
    );
    await succeeds(lab.pulumi("stack", "rm", "--force", "--preserve-config", "--yes"));
    await succeeds(lab.pulumi("stack", "init", "lab"));
    await succeeds(cli(lab, "restore", file, "--yes"));
    expect((await node("server1")).metadata.annotations.era).toBe("first");
  });

  test("a node's key that is pointed at another machine is refused, even with that one's host key", async () => {
    const [host, hostKey] = await Promise.all([lab.address("spare1"), lab.hostKey("spare1")]);
    let entry;
    await lab.configure(({ nodes }) => {
      entry = nodes.agent1;
      nodes.agent1 = { ...entry, host, ssh: { hostKey } };
    });
    expect(await failedUp(lab)).toContain(`agent1: ${host} is another machine than the node's`);
    await expectRestored(lab, blank, ["spare1"]);
    await lab.configure(({ nodes }) => (nodes.agent1 = entry));
  });

  test("it grows to three on etcd", async () => {
    const hosts = await eachNode(["spare1", "spare2"], (name) => lab.address(name));
    await lab.configure((config) => {
      delete config.datastore;
      for (const [name, host] of Object.entries(hosts)) config.nodes[name] = { host, role: "server" };
    });
    await lab.up();
    expect(await etcdMembers(lab, "spare2")).toEqual(["server1", "spare1", "spare2"]);
    expect((await node("server1")).metadata.annotations.era).toBe("first");
  });

  test("labels and taints change on the live Node, with no restart", async () => {
    const mark = (labels, taints) =>
      lab.configure((config) => Object.assign(config.nodes.agent1, { labels, taints })).then(() => lab.up());
    const restarted = await restartedBy(async () => {
      await mark({ tier: "front", zone: "a" }, ["gpu=yes:NoSchedule", "slow:PreferNoSchedule"]);
      await mark({ tier: "back" }, ["gpu=no:NoSchedule"]);
    });
    const { metadata, spec } = await node("agent1");
    expect([metadata.labels.tier, metadata.labels.zone]).toEqual(["back", undefined]);
    expect(spec.taints).toEqual([{ key: "gpu", value: "no", effect: "NoSchedule" }]);
    expect(restarted).toEqual([]);
  });

  test("a flag restarts only the nodes concerned", async () => {
    await lab.configure((config) => (config.agentConfig = { "kubelet-arg": "max-pods=50" }));
    expect(await previewed(lab)).toEqual(["update Install k3s-agent1"]);
    expect(await restartedBy(() => lab.up())).toEqual(["agent1"]);
  });

  test("a gate that one run could not pass holds the next, which does not restart the node again", async () => {
    await lab.configure((config) => {
      config.upgrade = { gate: "test -e /run/rebuilt", gateTimeout: 1 };
      config.agentConfig = { "kubelet-arg": "max-pods=55" };
    });
    expect(await failedUp(lab)).toContain("k3s:upgrade.gate");
    const restarted = await restartedBy(async () => {
      expect(await failedUp(lab)).toContain("k3s:upgrade.gate");
      await eachNode(ALL, (name) => lab.exec(name, "touch /run/rebuilt"));
      await lab.up();
    });
    expect(restarted).toEqual([]);
    expect((await node("agent1")).metadata.annotations ?? {}).not.toHaveProperty(["k3s-pulumi/awaits-gate"]);
    await lab.configure((config) => delete config.upgrade);
  });

  test("another SSH address of the same machine is an update that restarts nothing", async () => {
    await lab.exec("agent1", "ip address add 10.99.2.200/16 dev eth0");
    const moveTo = (host) => lab.configure((config) => (config.nodes.agent1.host = host));
    await moveTo("10.99.2.200");
    expect(await restartedBy(() => lab.up())).toEqual([]);
    await moveTo(await lab.address("agent1"));
  });

  test("a new token is rotated, arrives unchanged and is never shown", async () => {
    await succeeds(lab.pulumi("config", "set", "--secret", "k3s:token", { stdin: AWKWARD_TOKEN }));
    let said;
    expect(await restartedBy(async () => (said = (await lab.up("--diff")).output))).toEqual(ALL);
    expect(await lab.exec("spare2", "cat /var/lib/rancher/k3s/server/token")).toContain(`::server:${AWKWARD_TOKEN}`);
    expect(said + (await lab.pulumi("stack", "export")).stdout).not.toContain("100%");
  });

  test("certificates near their end are drift, and up renews them and the kubeconfig", async () => {
    const dropIn = "/run/systemd/system/k3s.service.d";
    const shortLived = `mkdir ${dropIn}; printf '[Service]\\nEnvironment=CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS=30\\n' >${dropIn}/short.conf; systemctl daemon-reload`;
    const first = await output("kubeconfig");
    await lab.exec("server1", shortLived);
    await lab.configure((config) => (config.rotateCertificates = "once"));
    await lab.up();
    const second = await output("kubeconfig");
    expect(second).not.toBe(first);

    await lab.exec("server1", `rm -r ${dropIn}; systemctl daemon-reload`);
    await lab.refresh();
    // The agent's certificate is short too if that server happened to sign it.
    expect((await previewed(lab)).filter((step) => !step.endsWith("agent1"))).toEqual([
      "update Credentials k3s",
      "update Install k3s-server1",
    ]);
    await lab.up();
    expect(await output("kubeconfig")).not.toBe(second);
    await lab.refresh("--expect-no-changes");
  });

  test("a node that runs another version than its binary's is drift", async () => {
    const stdin = await readFile(join(lab.mirrorDir, lab.versions.olderPatch, "k3s"));
    await lab.exec(
      "agent1",
      "cd /usr/local/bin; mv k3s kept; cat >k3s; chmod 755 k3s; systemctl restart k3s-agent; mv kept k3s",
      { stdin },
    );
    expect((await lab.refresh("--diff")).output).toContain(`the node runs ${lab.versions.olderPatch}`);
    await lab.up();
    expect((await node("agent1")).status.nodeInfo.kubeletVersion).toBe(lab.versions.current);
  });

  test("a paused node that is off blocks nothing, and catches up later", async () => {
    await lab.stop("agent1");
    await lab.configure((config) => {
      config.nodes.agent1.paused = true;
      config.agentConfig = { "kubelet-arg": "max-pods=60" };
    });
    expect((await lab.up()).output).toContain("[agent1] is paused");
    await lab.refresh("--expect-no-changes");
    await lab.start("agent1");
    await lab.configure((config) => delete config.nodes.agent1.paused);
    await lab.up();
    expect(await lab.exec("agent1", "cat /etc/rancher/k3s/config.yaml")).toContain("max-pods=60");
  });

  test("a changed role, a renamed key and a second stack are refused, and harm nothing", async () => {
    const restarted = await restartedBy(async () => {
      await lab.configure((config) => {
        config.datastore = { allowEvenServers: true };
        config.nodes.agent1.role = "server";
      });
      expect((await lab.pulumi("preview")).output).toContain("cannot change its role in place");

      const rename = (from, to) =>
        lab.configure(({ nodes }) => {
          nodes[to] = { ...nodes[from], role: "agent" };
          delete nodes[from];
        });
      await rename("agent1", "worker");
      expect(await failedUp(lab)).toContain("this machine is already the node agent1");
      await rename("worker", "agent1");

      const env = { PULUMI_STACK: "other" };
      await succeeds(lab.pulumi("stack", "init", "other", "--no-select", "--copy-config-from", "lab"));
      const second = await lab.pulumi("up", "--yes", "--skip-preview", { env });
      await succeeds(lab.pulumi("stack", "rm", "other", "--force", "--yes"));
      expect(second.output).toContain("this machine is the node server1 of another stack");
    });
    expect(restarted).toEqual([]);
  });

  test("protect stops destroy before it touches a node", async () => {
    await lab.configure((config) => (config.protect = true));
    await lab.up();
    expect(
      await restartedBy(async () =>
        expect((await lab.pulumi("destroy", "--yes", "--skip-preview")).output).toContain("protect"),
      ),
    ).toEqual([]);
  });

  test("destroy passes a machine that is declared lost, and keeps the data on request", async () => {
    await lab.configure((config) => Object.assign(config, { protect: false, removal: { keepData: true } }));
    await lab.up();
    await lab.stop("spare2");
    await lab.destroy({ env: { K3S_LOST_NODES: "spare2" } });
    await lab.exec("spare1", "test -s /var/lib/rancher/k3s/server/token; rm -r /var/lib/rancher/k3s");
    await expectRestored(lab, blank, ["spare1"]);
  });
});
