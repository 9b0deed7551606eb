import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { readerInto } from "../../../components/addons/objects/reader";

// On a thread of its own, because a download blocks this one. Each answer names its number.
const SERVER = `
let count = 0;
const server = require("http").createServer((request, response) => {
  response.statusCode = request.url.startsWith("/absent") ? 404 : 200;
  const manifest = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "n" + ++count } });
  response.end({ "/login": "<html>Please log in</html>", "/empty": "" }[request.url] ?? manifest);
});
server.listen(0, "127.0.0.1", () => require("worker_threads").parentPort.postMessage(server.address().port));`;

const cache = mkdtempSync(join(tmpdir(), "downloads-"));
let server, base;

beforeAll(async () => {
  vi.stubEnv("XDG_CACHE_HOME", cache);
  vi.stubEnv("no_proxy", "127.0.0.1");
  server = new Worker(SERVER, { eval: true });
  base = `http://127.0.0.1:${await once(server, "message")}`;
});

afterAll(async () => {
  await server.terminate();
  rmSync(cache, { recursive: true });
});

test("a pinned URL is downloaded once, and any other on every run", () => {
  const nameAt = (pinned) => readerInto([]).files([], [`${base}/manifest`], { pinned })[0].metadata.name;
  expect([true, true, false, false].map(nameAt)).toEqual(["n1", "n1", "n2", "n3"]);
});

test("an answer that is no manifest is a mistake, told without the URL's token", () => {
  const problems = [];
  readerInto(problems).files(
    [],
    ["absent?token=hunter2", "login", "empty"].map((path) => `${base}/${path}`),
  );
  expect(problems.map(({ message }) => message.replaceAll(base, ""))).toEqual([
    "cannot download /absent: HTTP status 404",
    "/login, document 1 is not a Kubernetes object",
    "/empty holds no objects",
  ]);
});
