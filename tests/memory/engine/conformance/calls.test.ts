// The model's half of the conformance table. Pulumi's is tests/journeys/slow/engine.test.ts.
import { RegisterResourceResponse } from "@pulumi/pulumi/proto/resource_pb.js";
import { afterAll, beforeAll, test, vi } from "vitest";
import { newStack } from "..";
import { play } from "./play";
import { SEQUENCES } from "./sequences";
import { program } from "./toys.mjs";

// The toys' program does not import the library, which this process has, and which fails a program after any failure.
const { prototype: response } = RegisterResourceResponse;
const { getResult } = response;
const RESULT_FIELD = 7;
beforeAll(() => {
  response.getResult = function () {
    return this.toArray()[RESULT_FIELD - 1] ?? 0;
  };
});
afterAll(() => void (response.getResult = getResult));

test.for(Object.entries(SEQUENCES))("%s", async ([, runs], context) => {
  const noMachines = { killed: false, endRun: async () => void (noMachines.killed = false) };
  vi.stubGlobal("killToyEngine", () => (noMachines.killed = true));
  await play(runs, () => newStack(noMachines, {}, (toys) => void program(toys)), context);
});
