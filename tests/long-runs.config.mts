// The runs that are too long for scripts/test. scripts/bench, scripts/explore and scripts/faults start them.
import { defineConfig } from "vitest/config";

const hours = 3_600_000;

export default defineConfig({
  test: {
    include: ["tests/{bench,explorer,faults}/**/*.run.ts"],
    disableConsoleIntercept: true,
    // Most of what the explorer allocates dies within a run, which a larger young generation lets it do.
    execArgv: ["--min-semi-space-size=64", "--max-semi-space-size=64"],
    testTimeout: 24 * hours,
    hookTimeout: hours,
  },
});
