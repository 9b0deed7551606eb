// The calls that the model makes to providers. To hold Pulumi itself to the same table, set REAL_PULUMI to its binary.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Options } from "..";
import { newStack } from "..";
import { realStack } from "./real-stack";
import { program } from "./toys.mjs";

interface Run extends Options {
  command?: "up" | "preview" | "refresh" | "destroy";
  /** The program from this run on. */
  toys?: object;
  fault?: string;
  fails?: true;
  /** A check shows the old value, the new one, and what it was given of another toy's result. */
  calls?: string;
}

/** `b` takes the result of `a`. */
const pair = (a: number, b: number, options = {}) => ({ a: { value: a }, b: { value: b, from: "a", ...options } });
const onlyA = (value: number) => ({ a: { value } });
const created = { toys: pair(1, 1) };
const SAME_A = "check a(1>1), diff a";

const SEQUENCES: Record<string, Run[]> = {
  "create, keep, update and delete": [
    { command: "preview", toys: pair(1, 1), calls: "check a(>1), check b(>1 unknown)" },
    { calls: "check a(>1), create a, check b(>1 a1), create b" },
    { calls: `${SAME_A}, check b(1>1 a1), diff b` },
    { command: "preview", toys: pair(2, 1), calls: "check a(1>2), diff a, check b(1>1 unknown), diff b" },
    { calls: "check a(1>2), diff a, update a, check b(1>1 a2), diff b, update b" },
    { command: "destroy", calls: "delete b(1), delete a(2)" },
  ],
  "a failed update keeps the old inputs, and neither it nor a refusal lets anything be deleted": [
    created,
    { toys: onlyA(2), fault: "update a", fails: true, calls: "check a(1>2), diff a, update a" },
    { toys: onlyA(-1), continueOnError: true, fails: true, calls: "check a(1>-1)" },
    { toys: onlyA(1), calls: `${SAME_A}, delete b(1)` },
  ],
  "partial state is saved, and updated although nothing differs": [
    { toys: onlyA(1), fault: "half create a", fails: true, calls: "check a(>1), create a" },
    { calls: `${SAME_A}, update a` },
    { toys: onlyA(2), fault: "half update a", fails: true },
    { calls: "check a(1>2), diff a, update a" },
  ],
  "a replacement is created first, and the old one waits for a run that gets to its deletes": [
    created,
    { replace: ["Toy a"], calls: "check a(>1), create a, check b(1>1 a1), diff b, delete a(1)" },
    {
      toys: pair(11, 1),
      fault: "update b",
      fails: true,
      calls: "check a(1>11), diff a, check a(>11), create a, check b(1>1 a11), diff b, update b",
    },
    { calls: "check a(11>11), diff a, check b(1>1 a11), diff b, update b, delete a(1)" },
  ],
  "what is not targeted is not checked": [
    created,
    { toys: pair(2, 2), target: ["Toy b"], calls: "check b(1>2 a1), diff b, update b" },
    { exclude: ["Toy a"], calls: "check b(2>2 a1), diff b" },
    {
      target: ["Toy a"],
      targetDependents: true,
      calls: "check a(1>2), diff a, update a, check b(2>2 a2), diff b, update b",
    },
    { command: "destroy", target: ["Toy a"], fails: true, calls: "" },
    { command: "destroy", target: ["Toy a"], targetDependents: true, calls: "delete b(2), delete a(2)" },
    { target: ["Toy b"], fails: true, calls: "check b(>2)" },
  ],
  "going on after an error skips the dependents, and deletes the rest": [
    { toys: { ...pair(1, 1), c: { value: 1, from: "a" } } },
    {
      toys: pair(2, 2),
      fault: "update a",
      continueOnError: true,
      fails: true,
      calls: "check a(1>2), diff a, update a, delete c(1)",
    },
    { command: "destroy", fault: "delete b", continueOnError: true, fails: true, calls: "delete b(1)" },
  ],
  "a refresh comes first, and its failure ends the run": [
    { toys: onlyA(1) },
    { command: "refresh", calls: "read a, diff a" },
    { refresh: true, calls: `read a, diff a, ${SAME_A}` },
    { refresh: true, fault: "read a", fails: true, calls: "read a" },
  ],
  "protect and deletedWith": [
    { toys: pair(1, 1, { protect: true }) },
    { command: "destroy", fails: true, calls: "" },
    { toys: pair(1, 1, { deletedWith: "a" }) },
    { command: "destroy", calls: "delete a(1)" },
  ],
};

const noMachines = { killed: false, endRun: async () => {} };

test.each(Object.entries(SEQUENCES))("%s", { timeout: 600_000 }, async (_, runs) => {
  const folder = mkdtempSync(join(tmpdir(), "toys-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { REAL_PULUMI } = process.env;
  const stack = REAL_PULUMI ? realStack(REAL_PULUMI, folder) : newStack(noMachines, {}, program);
  const TOY_CALLS = join(folder, "calls");

  for (const [index, { command = "up", toys, fault = "", fails, calls, ...flags }] of runs.entries()) {
    writeFileSync(TOY_CALLS, "");
    stack.config = toys ?? stack.config;
    const { ok, error } = await stack[command]({ ...flags, env: { TOY_CALLS, TOY_FAULT: fault } });
    expect.soft(ok, `run ${index}: ${error}`).toBe(!fails);
    // Pulumi also diffs the dependents of a target that it destroys. The model does not, since nothing comes of it.
    const matters = (call: string) => call && !(command === "destroy" && call.startsWith("diff"));
    const made = readFileSync(TOY_CALLS, "utf8").split("\n").filter(matters).join(", ");
    if (calls !== undefined) expect.soft(made, `run ${index}`).toBe(calls);
  }
});
