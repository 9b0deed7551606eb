import { defineConfig } from "vitest/config";

const minutes = 60_000;

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: ["tests/{unit,graph}/**/*.test.ts"], testTimeout: minutes } },
      {
        test: {
          name: "journeys",
          include: ["tests/journeys/**/*.test.ts"],
          // A machine has room for one lab.
          fileParallelism: false,
          sequence: { groupOrder: 1 },
          testTimeout: 20 * minutes,
          // The first lab on a machine may have a toolchain to build.
          hookTimeout: 60 * minutes,
        },
      },
    ],
  },
});
