// What a journey imports. See docs/lab.md.
export { eventually } from "./harness/eventually";
export { journey, type JourneyOptions } from "./harness/journey";
export type { Lab } from "./harness/lab";
export type { Background, Result, RunOptions } from "./harness/process";
export { differences, type Snapshot } from "./harness/snapshot";
export type { StackConfig } from "./harness/stack-file";
