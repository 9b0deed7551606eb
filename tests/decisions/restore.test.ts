// `k3s-pulumi restore` is a `pulumi up` with a request in its environment.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { sha256 } from "../../providers/common/fingerprint";
import { RESTORE_VARIABLE, routeTo } from "../../providers/procedures/restore-request";
import { addressOf, blank, CONFIG_FILE, fails, JOIN_FILE, NEXT_PATCH, running, succeeds, VERSION } from "./support";

const TOKEN = "swordfish";
const SERVER = "/var/lib/rancher/k3s/server";
const S3 = { bucket: "backups", folder: "prod" };
/** One of the releases that cannot find a compressed snapshot by its absolute path. */
const DOUBLES_THE_PATH = "v1.35.5+k3s1";

const scratch = mkdtempSync(join(tmpdir(), "restore-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const serversIn = (stack) => Object.keys(stack.config.nodes).filter((name) => name.startsWith("cp"));

function asFile(content: string) {
  const path = join(scratch, sha256(content));
  writeFileSync(path, content);
  return { path, sha256: sha256(content) };
}

function restore(stack, snapshot: { name: string; file?: object; datastore?: string }) {
  const servers = serversIn(stack).map((name) => routeTo({ ssh: { host: addressOf(name) } }));
  const request = { datastore: "etcd", tokenHash: sha256(stack.config.token), servers, ...snapshot };
  return stack.up({ env: { [RESTORE_VARIABLE]: JSON.stringify(request) } });
}

function takeSnapshot(server) {
  server.sh("k3s etcd-snapshot save");
  const [name] = server.snapshots;
  return { name, file: asFile(server.read(`${SERVER}/db/snapshots/${name}`)) };
}

/** A label is the data: it is in the cluster from the moment that it is set. */
function mark(server, value: string) {
  server.sh(`k3s kubectl patch node cp1 --type merge -p '{"metadata":{"labels":{"mark":"${value}"}}}'`);
}

const markOn = (server) => server.datastore.objects.nodes.cp1.metadata.labels.mark;

test.for([
  [VERSION, { backup: { compress: true } }],
  [DOUBLES_THE_PATH, { backup: { compress: true } }],
  [VERSION, { backup: { s3: S3 } }],
  [VERSION, { serverConfig: { log: "/var/log/k3s.log", debug: true } }],
] as const)("a file is restored on %s with %j", async ([version, config]) => {
  const { stack, machine, ready } = await running("cp1 w1", { token: TOKEN, version, ...config });
  mark(machine("cp1"), "saved");
  const snapshot = takeSnapshot(machine("cp1"));
  mark(machine("cp1"), "later");
  await succeeds(restore(stack, snapshot));
  expect(markOn(machine("cp1"))).toBe("saved");
  expect(ready()).toEqual(["cp1", "w1"]);
});

test("a damaged compressed snapshot stops no server", async () => {
  const { stack, inOrder } = await running("cp1", { token: TOKEN });
  await fails(restore(stack, { name: "old.zip", file: asFile("half") }), "decompressing the snapshot failed");
  expect(inOrder("stopped")).toEqual([]);
});

describe("a failed restore puts the old data back", () => {
  const settingsOf = (server) => [server.read(CONFIG_FILE), server.read(JOIN_FILE), server.service];

  test.for(["setting the old data aside", "restoring the snapshot", "starting k3s"])("at %s", async (step) => {
    const { world, stack, machine, ready, started } = await running("cp1 cp2 cp3 w1", { token: TOKEN });
    const snapshot = takeSnapshot(machine("cp1"));
    mark(machine("cp1"), "later");
    const before = serversIn(stack).map((name) => settingsOf(machine(name)));

    world.inject({ how: "error", machine: "cp1", step, when: "after" });
    await fails(restore(stack, snapshot), step, "The servers have their old data and settings again.");
    expect(serversIn(stack).map((name) => markOn(machine(name)))).toEqual(["later", "later", "later"]);
    expect(serversIn(stack).map((name) => settingsOf(machine(name)))).toEqual(before);
    expect(machine("cp1").snapshots).toEqual([snapshot.name]);
    expect(machine("cp1").sh(`echo ${SERVER}/before-*`).stdout).toContain("before-*");

    world.resetCounts();
    await succeeds(stack.up({ refresh: true }));
    expect(started()).toEqual([]);
    expect(ready()).toEqual(["cp1", "cp2", "cp3", "w1"]);
  });

  test("with the token and the release that it ran with", async () => {
    const { world, stack, machine, started } = await running("cp1", { token: TOKEN });
    const snapshot = takeSnapshot(machine("cp1"));
    mark(machine("cp1"), "later");
    await fails(restore(stack.set("token", "marlinspike").set("version", NEXT_PATCH), snapshot), "different token");
    expect(machine("cp1").runningFlags.token).toEqual([TOKEN]);
    expect(machine("cp1").runningRelease).toBe(VERSION);
    expect(markOn(machine("cp1"))).toBe("later");

    world.resetCounts();
    await succeeds(stack.set("token", TOKEN).set("version", VERSION).up());
    expect(started()).toEqual([]);
  });

  test("of SQLite", async () => {
    const { stack, machine } = await running("cp1", { token: TOKEN, datastore: "sqlite" });
    mark(machine("cp1"), "later");
    const snapshot = { name: "old.tar", file: asFile("no archive"), datastore: "sqlite" };
    await fails(restore(stack, snapshot), "restoring the database failed", "old data and settings again");
    expect([markOn(machine("cp1")), machine("cp1").service]).toEqual(["later", "running"]);
  });

  test("but not while k3s may still be loading the snapshot", async () => {
    const { world, stack, machine } = await running("cp1", { token: TOKEN });
    mark(machine("cp1"), "saved");
    const snapshot = takeSnapshot(machine("cp1"));
    world.inject({ how: "lost-link", step: "restoring the snapshot" });
    await fails(restore(stack, snapshot), /old data is in \S+before-restore-\d+\. Run the restore again/);
    await succeeds(restore(stack, snapshot));
    expect(markOn(machine("cp1"))).toBe("saved");
  });
});

describe("from S3, onto blank servers and with no state", () => {
  async function afterTheFire(config: { version?: string; backup?: object } = {}) {
    const settings = { token: TOKEN, ...config, backup: { s3: S3, ...config.backup } };
    const bucket = new Map<string, string>();
    const old = await running("cp1 w1", settings);
    old.machine("cp1").host.network.buckets.set(S3.bucket, bucket);
    mark(old.machine("cp1"), "saved");
    const { name } = takeSnapshot(old.machine("cp1"));
    const { identity } = old.machine("cp1").datastore;

    // The blank servers lack this directory.
    const scene = await blank("cp1 cp2 cp3 w1", { ...settings, backup: { ...settings.backup, directory: "/backups" } });
    scene.machine("cp1").host.network.buckets.set(S3.bucket, bucket);
    return { ...scene, name, identity };
  }

  test.for([
    [VERSION, false],
    [VERSION, true],
    [DOUBLES_THE_PATH, true],
  ] as const)("the cluster comes back on %s; compressed: %s", async ([version, compress]) => {
    const { stack, machine, ready, name, identity } = await afterTheFire({ version, backup: { compress } });
    await succeeds(restore(stack, { name }));
    expect([markOn(machine("cp3")), machine("cp3").datastore.identity]).toEqual(["saved", identity]);
    expect(ready()).toEqual(["cp1", "cp2", "cp3", "w1"]);
  });

  test("a wrong name or token leaves no k3s behind, and the right ones then work", async () => {
    const { stack, machine, name } = await afterTheFire();
    await fails(restore(stack, { name: "no-such" }), "key does not exist", "the servers have no data, as before");
    expect(machine("cp1").service).toBe("absent");
    await fails(restore(stack.set("token", "marlinspike"), { name }), "Give that in K3S_SNAPSHOT_TOKEN");
    expect(machine("cp1").service).toBe("absent");
    await succeeds(restore(stack.set("token", TOKEN), { name }));
    expect(markOn(machine("cp1"))).toBe("saved");
  });
});

test("a restore is refused, before anything stops, while a mount lies inside a server's datastore", async () => {
  const { stack, machine, inOrder } = await running("cp1", { token: TOKEN });
  const snapshot = takeSnapshot(machine("cp1"));
  machine("cp1").sh(`echo '30 21 8:16 / ${SERVER}/db/etcd rw - ext4 /dev/sdb rw' >>/proc/self/mountinfo`);
  await fails(restore(stack, snapshot), `${SERVER}/db/etcd is a mount`);
  expect(inOrder("stopped")).toEqual([]);
});
