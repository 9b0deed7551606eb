import { mkdtempSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readArchive, writeArchive } from "../../../cli/backup/archive";
import { sha256 } from "../../../providers/common/fingerprint";

const folder = mkdtempSync(join(tmpdir(), "archive-"));
const [file, restored] = [join(folder, "backup.age"), join(folder, "snapshot")];
const about = { format: 1, datastore: "etcd", token: "the token", snapshot: "on-demand" } as const;
const snapshot = Buffer.alloc(200_000, "line\n\0");

beforeAll(() => writeArchive(file, "passphrase", about, Readable.from([snapshot])), 60_000);
afterAll(() => rmSync(folder, { recursive: true }));

test("an archive gives back the snapshot and the token, and shows neither", async () => {
  expect(await readArchive(file, "passphrase", restored)).toEqual({ ...about, sha256: sha256(snapshot) });
  expect(readFileSync(restored).equals(snapshot)).toBe(true);
  expect(readFileSync(file, "latin1")).not.toMatch(/the token|line\n/);
});

test("a wrong passphrase and a truncated file are refused", async () => {
  await expect(readArchive(file, "another", restored)).rejects.toThrow("the passphrase is wrong");
  truncateSync(file, 100_000);
  await expect(readArchive(file, "passphrase", restored)).rejects.toThrow(`Cannot read ${file}`);
});
