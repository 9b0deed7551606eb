// Plays one of the table's sequences on a stack, the model's or Pulumi's.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "vitest";
import type { Run } from "./sequences";
import { WORD } from "./toys.mjs";

function pathsOfWord(value: unknown, path: string): string[] {
  if (typeof value === "string") return value.includes(WORD) ? [path] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => pathsOfWord(item, `${path}.${key}`));
}

function placesOfWord(state: string) {
  const places = JSON.parse(state).flatMap((resource) => pathsOfWord(resource, resource.urn.split("::").at(-1)));
  return places.sort().join(" ");
}

export async function play(runs: Run[], stackIn: (folder: string) => unknown, { expect, onTestFinished }: TestContext) {
  const folder = mkdtempSync(join(tmpdir(), "toys-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const stack = await stackIn(folder);
  const TOY_CALLS = join(folder, "calls");
  let exported;

  const perform = async ({ command = "up", of, fault = "", ...flags }: Run) => {
    if (command === "export") return { ok: Boolean((exported = await stack.exportState())), error: "" };
    if (command === "import") return stack.importState(exported);
    if (of) return stack[command](of, flags);
    return stack[command]({ ...flags, env: { TOY_CALLS, TOY_FAULT: fault } });
  };

  for (const [index, { toys, fails, calls, inClear, ...run }] of runs.entries()) {
    writeFileSync(TOY_CALLS, "");
    stack.config = toys ?? stack.config;
    const { ok, error } = await perform(run);
    expect.soft(ok, `run ${index}: ${error}`).toBe(!fails);
    // Pulumi also diffs the dependents of a target that it destroys. The model does not, since nothing comes of it.
    const matters = (call: string) => call && !(run.command === "destroy" && call.startsWith("diff"));
    const made = readFileSync(TOY_CALLS, "utf8").split("\n").filter(matters).join(", ");
    if (calls !== undefined) expect.soft(made, `run ${index}`).toBe(calls);
    if (inClear !== undefined) expect.soft(placesOfWord(stack.stateInClear()), `run ${index}`).toBe(inClear);
  }
}
