import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import {
  cli,
  eachNode,
  etcdMembers,
  expectRestored,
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

  test("destroy passes a machine that is declared lost, and keeps the data on request", async () => {
    await lab.configure((config) => (config.removal = { keepData: true }));
    await lab.up();
    await lab.stop("spare2");
    await lab.destroy({ env: { K3S_LOST_NODES: "spare2" } });
    await lab.exec("spare1", "test -s /var/lib/rancher/k3s/server/token; rm -r /var/lib/rancher/k3s");
    await expectRestored(lab, blank, ["spare1"]);
  });
});
