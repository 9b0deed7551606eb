import { afterEach, expect, test, vi } from "vitest";
import { givenToken, nameInBucket } from "../../../cli/backup/s3";

const flags = { "etcd-s3": true, "etcd-s3-bucket": "backups", "etcd-s3-folder": "k3s/prod/" };
const NAME = "etcd-snapshot-cp1-1760000000.zip";

afterEach(() => void vi.unstubAllEnvs());

test.each([NAME, ` ${NAME}\n`, `k3s/prod/${NAME}`, `s3://backups/k3s/prod/${NAME}`])("%j names the snapshot", (given) =>
  expect(nameInBucket(given, flags)).toBe(NAME),
);

test.each([`s3://other/k3s/prod/${NAME}`, `s3://backups/${NAME}`, `k3s/dev/${NAME}`, `../${NAME}`])(
  "%s is elsewhere, and a snapshot of the same name is not taken for it",
  (given) => expect(() => nameInBucket(given, flags)).toThrow("is not in s3://backups/k3s/prod"),
);

test.each(["", "..", "s3://backups/k3s/prod/"])("%j names no snapshot", (given) =>
  expect(() => nameInBucket(given, flags)).toThrow("names no snapshot"),
);

test("the bucket must be in the stack file", () => {
  expect(() => nameInBucket(NAME, {})).toThrow("Set k3s:backup.s3");
  expect(() => nameInBucket(NAME, { "etcd-s3": true, "etcd-s3-config-secret": "s3" })).toThrow("cannot read");
});

test("the token may be given as a server's token file has it", () => {
  vi.stubEnv("K3S_SNAPSHOT_TOKEN", `K10${"a".repeat(64)}::server:swordfish\n`);
  expect(givenToken()).toBe("swordfish");
});
