import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { defineConfig } from "vitest/config";
import { FileTimes } from "./tests/file-times.mts";

const minutes = 60_000;

const unitTests = "tests/{unit,memory,contract}/**/*.test.ts";

// These files get a process of their own: a mock would outlive its file, and a large process is slow to fork.
const isolated = globSync(unitTests, { cwd: import.meta.dirname }).filter((path) =>
  /vi\.(mock|doMock)\(|setMocks|graph\/mocks|execFileSync/.test(readFileSync(join(import.meta.dirname, path), "utf8")),
);

const fast = { testTimeout: minutes, hookTimeout: minutes, maxWorkers: 2, sequence: { groupOrder: 1 } };
const inSharedProcess = { isolate: false, setupFiles: ["tests/between-files.ts"] };

const inLab = {
  // A machine has room for one lab.
  fileParallelism: false,
  testTimeout: 20 * minutes,
  // The first lab on a machine may have a toolchain to build.
  hookTimeout: 60 * minutes,
};

export default defineConfig({
  test: {
    reporters: [new FileTimes(), "default"],
    projects: [
      { test: { name: "unit", include: [unitTests], exclude: isolated, ...fast, ...inSharedProcess } },
      { test: { name: "unit-isolated", include: isolated, ...fast } },
      { test: { name: "decisions", include: ["tests/{decisions,explorer}/*.test.ts"], ...fast, ...inSharedProcess } },
      { test: { name: "program", include: ["tests/{graph,released}/**/*.test.ts"], ...fast } },
      { test: { name: "journeys", include: ["tests/journeys/*.test.ts"], ...inLab, sequence: { groupOrder: 2 } } },
      { test: { name: "slow", include: ["tests/journeys/slow/*.test.ts"], ...inLab, sequence: { groupOrder: 3 } } },
    ],
  },
});
