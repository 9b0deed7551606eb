// What the decision tests assume of Pulumi's flags and of a failed update, on the real engine.
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeArchive } from "../../../cli/backup/archive";
import { journey } from "../../lab/harness";
import { cli, expectRestored, failedUp, get, invocation, readyNodes, snapshots, succeeds } from "../support/cluster";

const [FIRST_TOKEN, SECOND_TOKEN] = ["first-secret-token", "second-secret-token"];

journey("one etcd server, off the straight path", { servers: 1, agents: 0 }, (lab) => {
  const { olderMinor, olderPatch, current } = lab.versions;
  const exported = async () => (await lab.pulumi("stack", "export")).stdout;
  const resources = async () => JSON.parse(await exported()).deployment.resources;
  const urnOf = async (type) => (await resources()).find(({ urn }) => urn.includes(`/k3s:${type}::`)).urn;
  const running = async () => (await get(lab, "node", "server1")).status.nodeInfo.kubeletVersion;
  const setToken = (stdin) => succeeds(lab.pulumi("config", "set", "--secret", "k3s:token", { stdin }));
  const expectData = async () => expect((await get(lab, "configmap", "precious")).data).toEqual({ answer: "42" });
  let before;

  test("replacing and tainting resources restarts nothing and leaves no pending delete", async () => {
    before = await snapshots(lab);
    await lab.configure((config) => Object.assign(config, { version: olderMinor ?? olderPatch, datastore: "etcd" }));
    await setToken(FIRST_TOKEN);
    await lab.up();
    await lab.kubectl("create", "configmap", "precious", "--from-literal=answer=42");
    const started = await invocation(lab, "server1");

    expect((await lab.up("--target-replace", await urnOf("Claim"))).output).toContain("1 replaced");
    await succeeds(lab.pulumi("state", "taint", "--yes", await urnOf("Install")));
    const others = await Promise.all(["Sysctls", "Membership", "Founding"].map(urnOf));
    expect((await lab.up(...others.flatMap((urn) => ["--replace", urn]))).output).toContain("4 replaced");
    expect(await failedUp(lab, "--replace", await urnOf("Identity"))).toContain("Identity is being replaced");

    expect((await resources()).filter((resource) => resource.delete)).toEqual([]);
    expect(await invocation(lab, "server1")).toBe(started);
    await lab.up("--refresh", "--expect-no-changes");
    await expectData();
  });

  test("a new token and a new version apply together, and the failed gate leaves no secret in the state", async () => {
    await setToken(SECOND_TOKEN);
    const newSecret = ["--secret", "--path", "k3s:serverConfig.etcd-s3-secret-key"];
    await succeeds(lab.pulumi("config", "set", ...newSecret, { stdin: "third-secret-token" }));
    await lab.configure((config) =>
      Object.assign(config, { version: current, upgrade: { gate: "false", gateTimeout: 2, waive: "etcd-patch" } }),
    );
    expect(await failedUp(lab)).toMatch(/saved the snapshot[^]*k3s:upgrade.gate to pass/);
    expect(await running()).toBe(current);
    expect(await lab.exec("server1", "cat /var/lib/rancher/k3s/server/token")).toContain(SECOND_TOKEN);
    expect(await exported()).not.toMatch(/secret-token/);
    await lab.refresh();
    expect(await exported()).not.toMatch(/secret-token/);
  });

  test.runIf(olderMinor)("the old minor release, put back, is refused with the one that runs", async () => {
    await lab.configure((config) => (config.version = olderMinor));
    expect(await failedUp(lab)).toContain(`set k3s:version to ${current}`);
    expect(await failedUp(lab, "--refresh")).toContain(`set k3s:version to ${current}`);
    expect(await running()).toBe(current);
  });

  test("the old patch release is installed again, after a snapshot", async () => {
    await lab.configure((config) => Object.assign(config, { version: olderPatch, upgrade: { waive: "etcd-patch" } }));
    expect((await lab.up()).output).toContain("saved the snapshot");
    expect(await running()).toBe(olderPatch);
    await lab.refresh("--expect-no-changes");
    await expectData();
  });

  test("a restore of another cluster's snapshot that is refused leaves the token as it was", async () => {
    const file = join(lab.scratch, "theirs.age");
    const about = { format: 1, datastore: "etcd", token: "their-token", snapshot: "theirs" } as const;
    await writeArchive(file, "open sesame", about, [Buffer.from("never loaded")]);
    await lab.configure((config) => (config.version = "v1.34.99+k3s1"));
    const { code, output } = await cli(lab, "restore", file, "--yes");
    expect(code).not.toBe(0);
    expect(output).toMatch(/from another cluster[^]*404/);
    expect((await lab.pulumi("config", "get", "k3s:token")).stdout.trim()).toBe(SECOND_TOKEN);
    await lab.configure((config) => (config.version = olderPatch));
  });

  test("the only server moves to a new address with its data, and a snapshot from the old one restores", async () => {
    const [address, file] = ["10.99.1.200", join(lab.scratch, "ours.age")];
    await lab.exec("server1", `ip address add ${address}/16 dev eth0`);
    await succeeds(cli(lab, "snapshot", file));
    await lab.configure((config) => (config.nodes.server1.address = address));
    expect((await lab.up()).output).toContain("saved a copy of its datastore");
    expect((await get(lab, "node", "server1")).status.addresses).toContainEqual({ type: "InternalIP", address });
    await expectData();
    await lab.refresh("--expect-no-changes");

    await succeeds(cli(lab, "restore", file, "--yes"));
    expect(await lab.exec("server1", "cat /etc/rancher/k3s/config.yaml")).toContain(address);
    expect(await readyNodes(lab)).toEqual(["server1"]);
    await expectData();
  });

  test("destroy --run-program leaves no difference", async () => {
    await lab.destroy("--run-program");
    await lab.exec("server1", "ip address del 10.99.1.200/16 dev eth0");
    await expectRestored(lab, before);
  });
});
