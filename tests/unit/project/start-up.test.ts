// What the compiled program, provider and commands load. Start-up is most of a run that changes nothing.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";

const checkout = join(__dirname, "../../..");
const scratch = mkdtempSync(join(tmpdir(), "start-up-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const COMPILER = /typescript\.js$/;
const AS_PROGRAM = 'process.argv[1] = require.resolve("@pulumi/pulumi/cmd/run");';

/** Runs Node in the checkout. Gives what it printed, and the files that it had loaded when it had nothing left to do. */
function run(args: string[], cache = join(scratch, "cache")) {
  const [hook, list] = [join(scratch, "hook.cjs"), join(scratch, "loaded")];
  const record = `require("fs").writeFileSync(${JSON.stringify(list)}, Object.keys(require.cache).join("\\n"))`;
  // The provider's host prints its port, and would then wait for ever.
  const endHost = "const { log } = console; console.log = (text) => (log(text), /^\\d+$/.test(text) && process.exit())";
  writeFileSync(hook, `process.on("exit", () => ${record}); ${endHost}`);
  const env = { PATH: process.env.PATH, XDG_CACHE_HOME: cache };
  const printed = execFileSync("node", ["--require", hook, ...args], { cwd: checkout, env, encoding: "utf8" });
  const files = readFileSync(list, "utf8").split("\n");
  return { printed, loaded: (pattern: RegExp) => files.filter((file) => pattern.test(file)) };
}

test("the program loads neither the compiler nor the SDKs of addons, hooks and machines", () => {
  const { loaded } = run(["-e", `${AS_PROGRAM} require("k3s-pulumi")`]);
  expect(loaded(/@pulumi\/pulumi\/index\.js$/)).toHaveLength(1);
  expect(loaded(COMPILER)).toEqual([]);
  expect(loaded(/@pulumi\/(?!pulumi\/)|dist\/cli/)).toEqual([]);
});

test("the program loads none of the code that changes machines", () => {
  const { loaded } = run(["-e", `${AS_PROGRAM} require("k3s-pulumi")`]);
  expect(loaded(/dist\/providers\/(resources|ledger|ssh\/pool)/)).toEqual([]);
});

test("a program that serializes a function of its own still gets the compiler", () => {
  const serialize = 'require("@pulumi/pulumi").runtime.serializeFunction(function () { return 6 * 7; })';
  const { printed, loaded } = run(["-e", `${AS_PROGRAM} require("k3s-pulumi"); ${serialize}.then(console.info)`]);
  expect(printed).toContain("6 * 7");
  expect(loaded(COMPILER)).toHaveLength(1);
});

test("the provider's host starts without the compiler", () => {
  const { printed, loaded } = run(["plugin/pulumi-resource-pulumi-nodejs", "no-engine"]);
  expect(printed).toMatch(/^\d+\n$/);
  expect(loaded(COMPILER)).toEqual([]);
});

test("--help lists the commands under the names that load them, and loads no SDK", () => {
  const { printed, loaded } = run(["dist/cli/main.js", "--help"]);
  const names = printed.match(/^ {2}(?!help)[a-z][a-z-]*/gm).map((name) => name.trim());
  const table = readFileSync(join(checkout, "cli/main.ts"), "utf8").match(/[a-z-]+(?="?: async)/g);
  expect(names).toEqual(table);
  expect(loaded(/@pulumi\//)).toEqual([]);
});

test("a command loads no other", () => {
  const { loaded } = run(["dist/cli/main.js", "exec", "--help"]);
  expect(loaded(/cli\/operations\/exec\.js$/)).toHaveLength(1);
  expect(loaded(/@pulumi\/|cli\/(import|backup|init|verify|operations\/(rolling|support-bundle))/)).toEqual([]);
});

test("compiled code is kept in a private folder, and not in one that others can write to", () => {
  const folder = (cache: string) => join(scratch, cache, "k3s-pulumi/compiled-code");
  mkdirSync(folder("shared"), { recursive: true });
  chmodSync(folder("shared"), 0o777);
  for (const cache of ["own", "shared"]) run(["dist/cli/main.js", "init", "--help"], join(scratch, cache));
  expect(statSync(folder("own")).mode & 0o777).toBe(0o700);
  expect(readdirSync(folder("own"), { recursive: true }).length).toBeGreaterThan(10);
  expect(readdirSync(folder("shared"))).toEqual([]);
});

test.runIf(process.getuid() === 0)("root makes no folder in another user's cache, as under sudo -E", () => {
  const cache = join(scratch, "users");
  mkdirSync(cache);
  chownSync(cache, 1234, 1234);
  run(["dist/cli/main.js", "--help"], cache);
  expect(readdirSync(cache)).toEqual([]);
});
