import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import type { Server, ServerResponse } from "node:http";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { verifiedFile } from "../../../providers/host/artifacts/download";

type Answer = (response: ServerResponse) => unknown;

let content: Buffer, sha256: string, home: string, cache: string, url: string, server: Server;
/** The mirror's next answers. It repeats the last. */
let answers: Answer[];
let requests: number;

const whole: Answer = (response) => response.end(content);
const BAD = {
  corrupt: (response) => response.end(Buffer.from(content).reverse()),
  short: (response) => response.end(content.subarray(0, 1000)),
  "cut off": (response) =>
    response
      .writeHead(200, { "content-length": content.length })
      .write(content.subarray(0, 1000), () => response.destroy()),
  503: (response) => response.writeHead(503).end(),
} satisfies Record<string, Answer>;

beforeEach(async () => {
  content = randomBytes(100_000);
  sha256 = createHash("sha256").update(content).digest("hex");
  home = await mkdtemp(join(tmpdir(), "downloads-"));
  cache = join(home, "k3s-pulumi/downloads");
  vi.stubEnv("XDG_CACHE_HOME", home);
  vi.spyOn(console, "log").mockReturnValue();
  requests = 0;
  server = createServer((_, response) => answers[Math.min(requests++, answers.length - 1)](response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/k3s`;
});

afterEach(async () => {
  server.close().closeAllConnections();
  await rm(home, { recursive: true });
});

async function expectDownloaded(times: number) {
  expect((await readFile(await verifiedFile(url, sha256))).equals(content)).toBe(true);
  expect(requests).toBe(times);
  expect(await readdir(cache)).toEqual([sha256]);
}

test("many nodes share one download", async () => {
  answers = [whole];
  await Promise.all([expectDownloaded(1), expectDownloaded(1), expectDownloaded(1)]);
});

test.each(Object.entries(BAD))("an answer that is %s is asked for again", async (_, bad) => {
  answers = [bad, whole];
  await expectDownloaded(2);
});

test("a file that is always corrupt is named, and never cached", async () => {
  answers = [BAD.corrupt];
  await expect(verifiedFile(url, sha256)).rejects.toThrow(`${url}: what arrived does not match the checksum`);
  expect(await readdir(cache)).toEqual([]);
});

test("a 404 fails at once", async () => {
  answers = [(response) => response.writeHead(404).end()];
  await expect(verifiedFile(url, sha256)).rejects.toThrow(`${url}: the server answered 404`);
  expect(requests).toBe(1);
});

test.each([
  { entry: "sound", damage: 0, times: 0 },
  { entry: "corrupt", damage: 1, times: 1 },
])("a $entry cache entry costs $times downloads", async ({ damage, times }) => {
  answers = [whole];
  await mkdir(cache, { recursive: true });
  await writeFile(join(cache, sha256), content.subarray(damage));
  await expectDownloaded(times);
});

test("a mirror that goes silent is given up within two minutes, with the count of bytes", async () => {
  const stalled: Answer = (response) =>
    response.writeHead(200, { "content-length": content.length }).write(content.subarray(0, 1000));
  answers = [stalled];
  const timeouts = vi.spyOn(globalThis, "setTimeout");
  const waits: number[] = [];
  const failure = verifiedFile(url, sha256).catch((error) => error.message);

  // The test lets each wait for the mirror run out itself, once the first bytes are on disk.
  for (let attempt = 0; attempt < 4; attempt++) {
    await vi.waitUntil(() => requests > attempt, 20_000);
    const partial = async () => readFile(join(cache, (await readdir(cache))[0]));
    await vi.waitFor(async () => expect(await partial()).toHaveLength(1000), 20_000);
    const [runOut, milliseconds] = timeouts.mock.calls.findLast(([callback]) => callback.name === "stall");
    await writeFile(join(cache, (await readdir(cache))[0]), "");
    waits.push(milliseconds);
    runOut();
  }
  expect(await failure).toContain("nothing arrived for 25 s, after 1000 bytes. Try again, or use another mirror");
  expect(waits.reduce((sum, wait) => sum + wait)).toBeLessThan(110_000);
});
