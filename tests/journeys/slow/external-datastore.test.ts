import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, eachNode, expectRestored, failedUp, get, invocation } from "../support/cluster";
import { readyNodes, rebuild, snapshots, succeeds } from "../support/cluster";
import { PostgreSql } from "../support/postgresql";

/** The part of each password that no encoding changes. */
const TELLTALE = "hunter2";
const PASSWORD = `${TELLTALE}/@ #`;

journey("two servers on PostgreSQL", { servers: 2, freshStack: true }, (lab) => {
  const database = new PostgreSql(lab);
  const setSecret = (path: string, stdin: string) =>
    succeeds(lab.pulumi("config", "set", "--secret", "--path", path, { stdin }));
  const connectTo = (name: string, password = PASSWORD) =>
    setSecret("k3s:datastore.endpoint", database.url(password, name));
  const markerOn = (node: string) => lab.exec(node, "HOME=/tmp k3s kubectl get configmap marker -o name");
  const markerRows = () => database.query("k3s", "SELECT count(*) FROM kine WHERE name LIKE '%/default/marker'");
  const expectMarker = async (nodes = lab.nodes) =>
    expect(await eachNode(nodes, markerOn)).toEqual(await eachNode(nodes, async () => "configmap/marker\n"));
  let before;

  test("a wrong password is named as the cause, and is not shown", async () => {
    before = await snapshots(lab);
    await database.start(PASSWORD);
    await lab.configure((config) => (config.version = lab.versions.olderPatch));
    await connectTo("k3s", `${TELLTALE}-mistyped`);
    const output = await failedUp(lab);
    expect(output).toContain("The database refuses the login.");
    expect(output).not.toContain(TELLTALE);
  });

  test("both servers keep the cluster in the database, and nothing on their disks", async () => {
    await connectTo("k3s");
    expect((await lab.up()).output).not.toContain(TELLTALE);
    await lab.kubectl("create", "configmap", "marker");
    await expectMarker();
    expect([await readyNodes(lab), await markerRows()]).toEqual([lab.nodes, "1"]);
    for (const node of lab.nodes) expect(await lab.exec(node, "find /var/lib/rancher/k3s/server/db -type f")).toBe("");
  });

  test("the password is in the state only encrypted, and on a server only in root's config file", async () => {
    expect(await succeeds(lab.pulumi("stack", "export"))).not.toContain(TELLTALE);
    expect(await lab.exec("server2", "ps -eww -o args; journalctl --no-pager")).not.toContain(TELLTALE);
    const files = `grep -rlIs ${TELLTALE} /etc /home /root /tmp /var/lib/k3s-pulumi | xargs stat -c '%U %a %n'`;
    expect(await lab.exec("server2", files)).toBe("root 600 /etc/rancher/k3s/config.yaml\n");
  });

  test("an unchanged run changes nothing, and the commands know that there is no etcd", async () => {
    await lab.up("--refresh", "--expect-no-changes");
    await succeeds(cli(lab, "status"));
    expect(await succeeds(cli(lab, "verify", "--wait", "60"))).toMatch(/skipped +etcd +the datastore is not etcd/);
    const refusal = (text: string) => ({ code: 1, output: expect.stringContaining(text) });
    expect(await cli(lab, "snapshot", join(lab.scratch, "backup.age"))).toMatchObject(refusal("with its own tools"));
    expect(await cli(lab, "restore", "--s3", "any", "--yes")).toMatchObject(refusal("Nothing was changed"));
  });

  test("a mistyped database, on which k3s starts an empty cluster, is rolled back after one server", async () => {
    const invocations = () => eachNode(lab.nodes, (node) => invocation(lab, node));
    const earlier = await invocations();
    await connectTo("k3z");
    const output = await failedUp(lab);
    expect(output).toMatch(/does not hold this cluster[^]*was rolled back/);
    expect(output).not.toContain(TELLTALE);
    const later = await invocations();
    expect(lab.nodes.filter((node) => later[node] !== earlier[node])).toHaveLength(1);
    await expectMarker();
  });

  test("an upgrade with a new token keeps the data", async () => {
    await connectTo("k3s");
    await setSecret("k3s:token", "the-second-token");
    await lab.configure((config) => (config.version = lab.versions.current));
    await lab.up();
    const releases = (await get(lab, "nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion);
    expect(releases).toEqual([lab.versions.current, lab.versions.current]);
    await expectMarker();
  });

  test("a reinstalled server that starts on a mistyped database is stopped", async () => {
    await rebuild(lab, "server2");
    before.server2 = await lab.snapshot("server2");
    await connectTo("k3x");
    expect(await failedUp(lab, "--exclude", "**Install::*server1")).toContain(
      "server2: the database in k3s:datastore.endpoint does not hold this cluster",
    );
    expect(await lab.exec("server2", "systemctl is-active k3s; systemctl is-enabled k3s; :")).toBe(
      "inactive\ndisabled\n",
    );
  });

  test("it then joins with the new token, and the cluster takes its new node password", async () => {
    await connectTo("k3s");
    await lab.up("--refresh");
    await expectMarker();
    expect(await lab.exec("server2", "journalctl --unit k3s --no-pager")).not.toContain("hash does not match");
    await eventually(async () => expect(await readyNodes(lab)).toEqual(lab.nodes));
  });

  test("the first server can be removed", async () => {
    await lab.configure((config) => delete config.nodes.server1);
    await lab.up();
    expect((await get(lab, "nodes")).items.map(({ metadata }) => metadata.name)).toEqual(["server2"]);
    await expectMarker(["server2"]);
  });

  test("a mistyped database is also noticed when no server runs", async () => {
    await lab.exec("server2", "systemctl stop k3s");
    await connectTo("k3w");
    expect(await failedUp(lab)).toMatch(/does not hold this cluster[^]*was rolled back/);
    await expectMarker(["server2"]);
  });

  test("the only server finds back to its database after a run that was killed on a mistyped one", async () => {
    await connectTo("k3y");
    const run = lab.spawn("pulumi", "up", "--yes", "--skip-preview", "--non-interactive");
    await eventually(() => database.query("k3y", "SELECT 1"), { timeout: 120_000 });
    expect((await run.stop("SIGKILL")).code).toBe(-1);
    await eventually(() => lab.exec("server2", "HOME=/tmp k3s kubectl get --raw /readyz"), { timeout: 60_000 });
    await expect(markerOn("server2")).rejects.toThrow("NotFound");

    await lab.pulumi("cancel", "--yes");
    await connectTo("k3s");
    await lab.up();
    await expectMarker(["server2"]);
  });

  test("destroy leaves the machines as they were, and the database alone", async () => {
    expect((await lab.destroy()).output).toContain("the external database keeps the cluster's data");
    await expectRestored(lab, before);
    expect(await markerRows()).toBe("1");
  });

  test("a new cluster does not start on that data", async () => {
    await lab.configure((config) => delete config.token);
    expect(await failedUp(lab)).toContain("needs that cluster's token, or must be emptied");
  });
});
