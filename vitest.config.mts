import { defineConfig } from "vitest/config";

const minutes = 60_000;
const quick = { testTimeout: minutes, maxWorkers: 2, sequence: { groupOrder: 1 } };

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: ["tests/unit/**/*.test.ts"], ...quick } },
      { test: { name: "graph", include: ["tests/graph/**/*.test.ts"], ...quick } },
      {
        test: {
          name: "journeys",
          include: ["tests/journeys/**/*.test.ts"],
          // A machine has room for one lab.
          fileParallelism: false,
          sequence: { groupOrder: 2 },
          testTimeout: 20 * minutes,
          // The first lab on a machine may have a toolchain to build.
          hookTimeout: 60 * minutes,
        },
      },
    ],
  },
});
