// A restore is cut off, and the user runs a plain `pulumi up` in place of another restore.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { sha256 } from "../../providers/common/fingerprint";
import { RESTORE_VARIABLE, routeTo } from "../../providers/procedures/restore-request";
import type { Fault } from "../memory/world";
import { addressOf, fails, running, succeeds } from "./support";

const TOKEN = "swordfish";
const scratch = mkdtempSync(join(tmpdir(), "restore-"));
afterAll(() => rmSync(scratch, { recursive: true }));

async function afterCutOffRestore(names: string, fault: Fault) {
  const scene = await running(names, { token: TOKEN, startTimeout: 30 });
  const { world, stack, machine } = scene;
  const { identity } = world.cluster.datastore;
  machine("cp1").sh("k3s etcd-snapshot save");
  const [name] = machine("cp1").snapshots;
  const content = machine("cp1").read(`/var/lib/rancher/k3s/server/db/snapshots/${name}`);
  const file = { path: join(scratch, name), sha256: sha256(content) };
  writeFileSync(file.path, content);

  const servers = names.match(/cp\d/g).map((server) => routeTo({ ssh: { host: addressOf(server) } }));
  const request = { name, file, datastore: "etcd", tokenHash: sha256(TOKEN), servers };
  const restore = () => stack.up({ env: { [RESTORE_VARIABLE]: JSON.stringify(request) } });
  world.inject(fault);
  await fails(restore());
  await world.wait(60);

  async function expectSound() {
    await world.wait(60);
    expect([world.cluster.datastore.identity, scene.ready().sort()]).toEqual([identity, names.split(" ")]);
    expect(world.cluster.members.toSorted()).toEqual(names.match(/cp\d/g));
  }
  return { ...scene, restore, expectSound };
}

test.each<[string, Fault]>([
  ["cp1 w1", { how: "kill", machine: "cp1", step: "setting the old data aside", when: "after" }],
  ["cp1 w1", { how: "lost-link", machine: "cp1", step: "restoring the snapshot" }],
  ["cp1 cp2 cp3", { how: "kill", machine: "cp1", step: "restoring the snapshot" }],
])("on %s with no data in place, up starts no empty cluster and says to restore: %j", async (names, fault) => {
  const { world, stack, restore, expectSound } = await afterCutOffRestore(names, fault);
  await fails(stack.up(), "`k3s-pulumi restore`");
  await fails(stack.up({ refresh: true }), "`k3s-pulumi restore`");
  expect(world.clusters).toEqual([]);
  await succeeds(restore());
  await expectSound();
});

test.each<[string, Fault]>([
  ["cp1 w1", { how: "kill", machine: "cp1", step: "setting the old data aside" }],
  ["cp1 w1", { how: "error", machine: "cp1", step: "restoring the snapshot" }],
  ["cp1 w1", { how: "kill", machine: "cp1", step: "restoring the snapshot", when: "after" }],
  ["cp1 w1", { how: "kill", machine: "w1", step: "starting k3s" }],
  ["cp1 cp2 cp3", { how: "kill", machine: "cp1", step: "starting k3s", when: "after" }],
  ["cp1 cp2 cp3", { how: "error", machine: "cp3", step: "starting k3s" }],
])("on %s with the old data or the snapshot's in place, up brings every node back: %j", async (names, fault) => {
  const { stack, expectSound } = await afterCutOffRestore(names, fault);
  await succeeds(stack.up());
  await expectSound();
});
