import { defineConfig } from "vitest/config";

const minutes = 60_000;

const fast = { testTimeout: minutes, maxWorkers: 2, sequence: { groupOrder: 1 } };

const inLab = {
  // A machine has room for one lab.
  fileParallelism: false,
  testTimeout: 20 * minutes,
  // The first lab on a machine may have a toolchain to build.
  hookTimeout: 60 * minutes,
};

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: ["tests/{unit,memory,contract,decisions}/**/*.test.ts"], ...fast } },
      { test: { name: "program", include: ["tests/{graph,released}/**/*.test.ts"], ...fast } },
      { test: { name: "journeys", include: ["tests/journeys/*.test.ts"], ...inLab, sequence: { groupOrder: 2 } } },
      { test: { name: "slow", include: ["tests/journeys/slow/*.test.ts"], ...inLab, sequence: { groupOrder: 3 } } },
    ],
  },
});
