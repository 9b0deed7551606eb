// Files from a URL or a local path, verified, and cached on the user's machine under their hash.
import { createHash, randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { AbortError } from "p-retry";
import pRetry from "p-retry";
import { cacheFolder } from "../../common/cache";
import { Failure, messageOf, progress, registerSecret, withHeartbeat } from "../../common/report";

const RETRIES = 3;
/** With the retries, a mirror that has gone silent is given up within two minutes. */
const SILENCE_SECONDS = 25;

export const isUrl = (location: string): boolean => /^https?:\/\//.test(location);
const nameOf = (location: string): string => location.slice(location.lastIndexOf("/") + 1);

function causeOf(error: unknown): string {
  return messageOf(error instanceof Error && error.cause ? error.cause : error);
}

class Stalled extends Error {}

/** One request. A transfer may take as long as it needs, but fails when nothing arrives for a while. */
async function* chunksOf(url: URL, headers?: Record<string, string>): AsyncGenerator<Uint8Array> {
  const abort = new AbortController();
  let received = 0;
  const stall = (): void =>
    abort.abort(new Stalled(`nothing arrived for ${SILENCE_SECONDS} s, after ${received} bytes`));
  const silence = setTimeout(stall, SILENCE_SECONDS * 1000);
  try {
    const response = await fetch(url, { headers, signal: abort.signal });
    if (!response.ok) {
      await response.body?.cancel();
      const answer = `the server answered ${response.status}`;
      throw response.status >= 500 || [408, 429].includes(response.status) ? new Error(answer) : new AbortError(answer);
    }
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      received += chunk.length;
      silence.refresh();
      yield chunk;
    }
  } finally {
    clearTimeout(silence);
  }
}

/** Requests a URL and has `consume` read the answer, again after an error that may pass. */
async function request<T>(location: string, consume: (body: AsyncIterable<Uint8Array>) => Promise<T>): Promise<T> {
  const url = new URL(location);
  const login = `${decodeURIComponent(url.username)}:${decodeURIComponent(url.password)}`;
  const headers = url.username ? { authorization: `Basic ${Buffer.from(login).toString("base64")}` } : undefined;
  registerSecret(url.password);
  url.username = url.password = "";
  // p-retry gives up on most TypeErrors, which is how fetch reports a transfer that broke off.
  const retryable = (): Promise<T> =>
    consume(chunksOf(url, headers)).catch((error: Error) =>
      Promise.reject(error instanceof AbortError || error instanceof Stalled ? error : new Error(causeOf(error))),
    );
  try {
    return await pRetry(retryable, {
      retries: RETRIES,
      minTimeout: 500,
      onFailedAttempt: ({ error, retriesLeft }) => {
        if (retriesLeft > 0) progress("download", `${nameOf(url.href)}: ${error.message}; trying again`);
      },
    });
  } catch (error) {
    const advice =
      error instanceof Stalled
        ? "Try again, or use another mirror in k3s:artifacts."
        : "Check the version and k3s:artifacts.";
    throw new Failure(`Cannot download ${url.href}: ${messageOf(error)}. ${advice}`);
  }
}

export async function readText(location: string): Promise<string> {
  if (isUrl(location)) return request(location, text);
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
  const cache = cacheFolder("downloads");
  const path = join(cache, sha256);
  if ((await hashOf(path)) === sha256) return path;

  const step = `fetching ${nameOf(location)}`;
  const partial = `${path}.${randomUUID()}.partial`;
  progress("download", step);
  await mkdir(cache, { recursive: true });
  const transfer = request(location, async (body) => {
    await pipeline(body, createWriteStream(partial));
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
