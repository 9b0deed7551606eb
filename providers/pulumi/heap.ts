import { setFlagsFromString } from "node:v8";

const LARGE_CLUSTER = 50;

/** V8 lets its heap grow to four times what is in use. In a large cluster, collecting more often is the smaller cost. */
export function limitHeapGrowth(nodeCount: number): void {
  if (nodeCount >= LARGE_CLUSTER) setFlagsFromString("--heap-growing-percent=30 --semi-space-growth-factor=1");
}
