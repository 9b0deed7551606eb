import { createHash } from "node:crypto";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readJson, releases } from "./support/fixtures";
import { readArchive } from "./support/today";

test.each(releases)("the snapshot file of $name opens whole", async ({ folder }) => {
  const { passphrase, header, sha256 } = readJson(folder, "snapshot.json");
  const scratch = await mkdtemp(join(tmpdir(), "k3s-pulumi-test-"));
  onTestFinished(() => rm(scratch, { recursive: true }));
  const unpacked = join(scratch, "snapshot");

  expect(await readArchive(join(folder, "snapshot.age"), passphrase, unpacked)).toMatchObject({ ...header, sha256 });
  const bytes = await readFile(unpacked);
  expect(createHash("sha256").update(bytes).digest("hex")).toBe(sha256);
});
