import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { sha256 } from "../../../providers/common/fingerprint";
import type { KubeObject } from "./object";
import { ManifestError } from "./parse";

export const MOST_MEGABYTES = 32;

// A process of its own, because every object must be known before the first resource is registered.
const FETCH = `fetch(require("fs").readFileSync(0, "utf8"), { signal: AbortSignal.timeout(60000) })
  .then(async (response) => {
    if (!response.ok) throw new Error("HTTP status " + response.status);
    for await (const chunk of response.body) process.stdout.write(chunk);
  })
  .catch((error) => { console.error((error.cause ?? error).message); process.exitCode = 1; })`;

/** A URL without the parts that may hold a token. */
export function shownUrl(url: string): string {
  return url.replace(/\/\/[^/]*@/, "//").replace(/\?.*/, "");
}

export function download(url: string): Buffer {
  const { status, stdout, stderr, error } = spawnSync(process.execPath, ["--no-warnings", "--eval", FETCH], {
    input: url,
    maxBuffer: MOST_MEGABYTES * 2 ** 20,
    env: { ...process.env, NODE_USE_ENV_PROXY: "1" },
  });
  if (status === 0 && !error) return stdout;
  const tooLarge = error?.message.includes("ENOBUFS");
  const cause = tooLarge ? `it is larger than ${MOST_MEGABYTES} MB` : (error?.message ?? stderr.toString().trim());
  throw new ManifestError(`cannot download ${shownUrl(url)}: ${cause.replaceAll(url, shownUrl(url))}`);
}

/** For a URL whose content never changes. It is kept parsed, because Calico's CRDs take seconds to parse. */
export function downloadOnce(url: string, parse: (bytes: Buffer) => KubeObject[]): KubeObject[] {
  const folder = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "k3s-pulumi", "manifests");
  const path = join(folder, `${sha256(url)}.json`);
  if (existsSync(path)) return JSON.parse(readFileSync(path, "utf8")) as KubeObject[];
  const objects = parse(download(url));
  mkdirSync(folder, { recursive: true });
  writeFileSync(`${path}.${process.pid}`, JSON.stringify(objects));
  renameSync(`${path}.${process.pid}`, path);
  return objects;
}
