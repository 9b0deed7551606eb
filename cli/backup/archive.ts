// A backup file: an age file with a passphrase, holding one line of JSON and then the snapshot.
import password from "@inquirer/password";
import { Decrypter, Encrypter } from "age-encryption";
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import * as z from "zod";
import { messageOf } from "../../providers/common/report";

const header = z.object({
  format: z.literal(1),
  datastore: z.enum(["etcd", "sqlite"]),
  /** k3s encrypts the cluster's CA keys with it, so nothing can be restored without. */
  token: z.string(),
  snapshot: z.string(),
  /** Absent for a snapshot that was taken earlier. */
  version: z.string().optional(),
});

export type Header = z.output<typeof header>;

export async function writeArchive(
  path: string,
  passphrase: string,
  about: Header,
  snapshot: AsyncIterable<Buffer>,
): Promise<void> {
  const encrypter = new Encrypter();
  encrypter.setPassphrase(passphrase);
  async function* plain(): AsyncGenerator<Buffer> {
    yield Buffer.from(`${JSON.stringify(about)}\n`);
    yield* snapshot;
  }
  const file = createWriteStream(path, { flags: "wx", mode: 0o600 });
  let created = false;
  file.once("open", () => (created = true));
  try {
    await pipeline(await encrypter.encrypt(ReadableStream.from(plain())), file);
  } catch (error) {
    if (created) await rm(path);
    throw error;
  }
}

/** Decrypts the snapshot to `destination`. */
export async function readArchive(
  path: string,
  passphrase: string,
  destination: string,
): Promise<Header & { sha256: string }> {
  const decrypter = new Decrypter();
  decrypter.addPassphrase(passphrase);
  const hash = createHash("sha256");
  const firstLine: Uint8Array[] = [];
  async function* afterFirstLine(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let past = false;
    for await (const chunk of chunks) {
      const end: number = past ? -1 : chunk.indexOf(0x0a);
      if (!past) firstLine.push(end < 0 ? chunk : chunk.subarray(0, end));
      past ||= end >= 0;
      if (!past) continue;
      hash.update(chunk.subarray(end + 1));
      yield chunk.subarray(end + 1);
    }
  }
  try {
    const plain = await decrypter.decrypt(Readable.toWeb(createReadStream(path)) as ReadableStream<Uint8Array>);
    await pipeline(plain, afterFirstLine, createWriteStream(destination, { mode: 0o600 }));
    return { ...header.parse(JSON.parse(Buffer.concat(firstLine).toString())), sha256: hash.digest("hex") };
  } catch (error) {
    const cause = /no identity matched/.test(messageOf(error)) ? "the passphrase is wrong" : messageOf(error);
    throw new Error(`Cannot read ${path} as a file from \`k3s-pulumi snapshot\`: ${cause}`, { cause: error });
  }
}

const PASSPHRASE_VARIABLE = "K3S_SNAPSHOT_PASSPHRASE";

export async function askPassphrase({ twice }: { twice: boolean }): Promise<string> {
  const given = process.env[PASSPHRASE_VARIABLE];
  if (given) return given;
  if (!process.stdin.isTTY) throw new Error(`Set ${PASSPHRASE_VARIABLE}, since there is no terminal to ask at.`);
  const typed = await password({ message: "Passphrase of the snapshot:", validate: (text) => text !== "" });
  if (twice && typed !== (await password({ message: "Once more:" }))) throw new Error("The passphrases differ.");
  return typed;
}
