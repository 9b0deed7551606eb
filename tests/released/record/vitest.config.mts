// scripts/record-release starts these.
import { defineConfig } from "vitest/config";

const minutes = 60_000;

export default defineConfig({
  test: {
    include: ["tests/released/record/*.run.ts"],
    // A machine has room for one lab.
    fileParallelism: false,
    testTimeout: 20 * minutes,
    hookTimeout: 60 * minutes,
  },
});
