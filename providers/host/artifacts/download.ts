// Files from a URL or a local path, verified, and cached on the user's machine under their hash.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, readFile, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { AbortError } from "p-retry";
import pRetry from "p-retry";
import { Failure, messageOf, progress, registerSecret, withHeartbeat } from "../../common/report";

const RETRIES = 3;
const TEXT_SECONDS = 30;
const FILE_SECONDS = 3600;

export const isUrl = (location: string): boolean => /^https?:\/\//.test(location);
const nameOf = (location: string): string => location.slice(location.lastIndexOf("/") + 1);

function causeOf(error: unknown): string {
  return messageOf(error instanceof Error && error.cause ? error.cause : error);
}

/** Requests a URL and has `consume` read the answer, again after an error that may pass. */
async function request<T>(location: string, seconds: number, consume: (response: Response) => Promise<T>): Promise<T> {
  const url = new URL(location);
  const login = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  const headers = url.username ? { authorization: `Basic ${Buffer.from(login).toString("base64")}` } : undefined;
  registerSecret(url.password);
  url.username = url.password = "";
  const attempt = async (): Promise<T> => {
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(seconds * 1000) });
    if (response.ok) return consume(response);
    await response.body?.cancel();
    const answer = `the server answered ${response.status}`;
    throw response.status >= 500 || [408, 429].includes(response.status) ? new Error(answer) : new AbortError(answer);
  };
  // p-retry gives up on most TypeErrors, which is how fetch reports a transfer that broke off.
  const retryable = (): Promise<T> =>
    attempt().catch((error) => Promise.reject(error instanceof AbortError ? error : new Error(causeOf(error))));
  try {
    return await pRetry(retryable, {
      retries: RETRIES,
      minTimeout: 500,
      onFailedAttempt: ({ error, retriesLeft }) => {
        if (retriesLeft > 0) progress("download", `${nameOf(url.href)}: ${error.message}; trying again`);
      },
    });
  } catch (error) {
    throw new Failure(`Cannot download ${url.href}: ${messageOf(error)}. Check the version and k3s:artifacts.`);
  }
}

export async function readText(location: string): Promise<string> {
  if (isUrl(location)) return request(location, TEXT_SECONDS, (response) => response.text());
  return readFile(location, "utf8").catch((error) =>
    Promise.reject(new Failure(`Cannot read it: ${messageOf(error)}`)),
  );
}

async function hashOf(path: string): Promise<string | undefined> {
  const hash = createHash("sha256");
  return pipeline(createReadStream(path), hash).then(
    () => hash.digest("hex"),
    () => undefined,
  );
}

async function obtain(location: string, sha256: string): Promise<string> {
  if (!isUrl(location)) {
    const found = await hashOf(location);
    if (found === sha256) return location;
    throw new Failure(`${location} ${found ? "does not match its checksum" : "cannot be read"}. Download it again.`);
  }
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "k3s-pulumi", "downloads");
  const path = join(cache, sha256);
  if ((await hashOf(path)) === sha256) return path;

  const step = `fetching ${nameOf(location)}`;
  const partial = `${path}.${randomUUID()}.partial`;
  progress("download", step);
  await mkdir(cache, { recursive: true });
  const transfer = request(location, FILE_SECONDS, async ({ body }) => {
    await pipeline(Readable.from(body ?? []), createWriteStream(partial));
    if ((await hashOf(partial)) !== sha256) throw new Error("what arrived does not match the checksum");
    await rename(partial, path);
  });
  await withHeartbeat("download", () => step, transfer).finally(() => rm(partial, { force: true }));
  return path;
}

const obtained = new Map<string, Promise<string>>();

/** The path of a local file with this hash. However many nodes ask, it is fetched and checked once. */
export function verifiedFile(location: string, sha256: string): Promise<string> {
  const file = obtained.get(sha256) ?? obtain(location, sha256);
  obtained.set(sha256, file);
  return file;
}
