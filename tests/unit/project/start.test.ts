// Runs the compiled start.ts in a checkout of three files.
import { execFileSync } from "node:child_process";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";

const checkout = join(__dirname, "../../..");
let root: string;

function write(file: string, text: string) {
  mkdirSync(dirname(join(root, file)), { recursive: true });
  writeFileSync(join(root, file), text);
}

const outputs = () =>
  JSON.parse(
    execFileSync("node", ["-p", 'JSON.stringify(require("./dist/start"))'], {
      cwd: root,
      encoding: "utf8",
      stdio: "pipe",
    }),
  );

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "start-"));
  symlinkSync(join(checkout, "node_modules"), join(root, "node_modules"));
  write("old.ts", 'export const program = "an older copy";');
  utimesSync(join(root, "old.ts"), 1, 1);
  write("index.ts", 'export { library } from "./components";\nexport const program = "source";');
  write("components/index.ts", 'export const library = "source";');
  write("dist/components/index.js", 'exports.library = "compiled";');
  copyFileSync(join(checkout, "dist/start.js"), join(root, "dist/start.js"));
  // File times advance in ticks of some milliseconds.
  execFileSync("sleep", ["0.02"]);
  write("dist/index.js", 'exports.library = require("./components").library; exports.program = "compiled";');
});
afterEach(() => rmSync(root, { recursive: true }));

test("without an edit, only compiled code runs", () => {
  expect(outputs()).toEqual({ library: "compiled", program: "compiled" });
});

test("an edit of index.ts runs on the compiled library, and so does each edit of a file that it imports", () => {
  write("index.ts", 'export { library } from "./components";\nexport { apps } from "./mine/apps";');
  write("mine/apps.ts", "enum Count { One = 1 }\nexport const apps: number = Count.One;");
  expect(outputs()).toEqual({ library: "compiled", apps: 1 });
  write("mine/apps.ts", "export const apps = 2;");
  expect(outputs()).toEqual({ library: "compiled", apps: 2 });
});

test("an older file that is moved into place runs", () => {
  renameSync(join(root, "old.ts"), join(root, "index.ts"));
  expect(outputs()).toEqual({ program: "an older copy" });
});

test("a syntax error is reported with its line, and the compiled program does not run", () => {
  write("index.ts", "\nexport const nodes = {;");
  expect(outputs).toThrow(/index\.ts\(2,\d+\): error/);
});
