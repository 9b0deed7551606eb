// What the user says of a snapshot in S3: its name, and the token, which the bucket does not hold.
import password from "@inquirer/password";
import { posix } from "node:path";
import { passwordOf } from "../../config/k3s-conventions";
import type { FlagValues } from "../../providers/host/k3s/host-flags";
import { HIDDEN } from "../stack-nodes";

const TOKEN_VARIABLE = "K3S_SNAPSHOT_TOKEN";

export function givenToken(): string | undefined {
  return passwordOf(process.env[TOKEN_VARIABLE]?.trim() ?? "") || undefined;
}

export async function askToken(): Promise<string> {
  if (!process.stdin.isTTY)
    throw new Error(`The stack has no token. Give the snapshot's in ${TOKEN_VARIABLE}. Nothing was changed.`);
  const message = "The cluster's token when the snapshot was taken:";
  return passwordOf((await password({ message, validate: (text) => text.trim() !== "" })).trim());
}

/** The name as k3s wants it, from that name, the object's key or its `s3://` URL. `flags` are a server's. */
export function nameInBucket(given: string, flags: FlagValues): string {
  const { "etcd-s3": isOn, "etcd-s3-bucket": bucket, "etcd-s3-folder": folder = "" } = flags;
  if (!isOn || !bucket) {
    const why = flags["etcd-s3-config-secret"] ? " k3s cannot read etcd-s3-config-secret before it is restored." : "";
    throw new Error(`Set k3s:backup.s3 to the bucket that holds the snapshot.${why} Nothing was changed.`);
  }
  const [, inBucket, key = ""] = /^(?:s3:\/\/([^/]*)\/)?(.*)$/s.exec(given.trim()) ?? [];
  const name = key.slice(key.lastIndexOf("/") + 1);
  if (/^\.*$/.test(name)) throw new Error(`"${given}" names no snapshot. k3s calls them etcd-snapshot-NODE-TIME.`);
  const isInFolder = folder === HIDDEN || posix.join("/", key) === posix.join("/", String(folder), name);
  const isInBucket = inBucket === undefined || bucket === HIDDEN || inBucket === bucket;
  if (given.trim() === name || (isInFolder && isInBucket)) return name;
  throw new Error(
    `${given} is not in s3://${posix.join(String(bucket), String(folder))}, where k3s looks. ` +
      "Set the bucket and folder in k3s:backup.s3. Nothing was changed.",
  );
}
