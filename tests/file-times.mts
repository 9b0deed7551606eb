import { relative } from "node:path";
import type { Reporter, TestModule } from "vitest/node";

/** Ends a run with the time of each file that took a second or more, the slowest first. */
export class FileTimes implements Reporter {
  onTestRunEnd(files: readonly TestModule[]): void {
    const times = files
      .map((file) => ({ path: relative(".", file.moduleId), seconds: file.diagnostic().duration / 1000 }))
      .filter(({ seconds }) => seconds >= 1)
      .sort((a, b) => b.seconds - a.seconds);
    for (const { path, seconds } of times) console.log(`${seconds.toFixed(0).padStart(6)} s  ${path}`);
  }
}
