// The model's half of the conformance table. Pulumi's is tests/journeys/slow/engine.test.ts.
import { test, vi } from "vitest";
import { newStack } from "..";
import { play } from "./play";
import { SEQUENCES } from "./sequences";
import { program } from "./toys.mjs";

test.for(Object.entries(SEQUENCES))("%s", async ([, runs], context) => {
  const noMachines = { killed: false, endRun: async () => void (noMachines.killed = false) };
  vi.stubGlobal("killToyEngine", () => (noMachines.killed = true));
  await play(runs, () => newStack(noMachines, {}, (toys) => void program(toys)), context);
});
