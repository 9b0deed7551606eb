import type * as z from "zod";
import { optionalSection } from "../values";

export const prep = optionalSection({});

export type PrepConfig = z.output<typeof prep>;

/** A node's preparation: its own settings over the cluster's, with the defaults filled in. */
export function mergePrep(cluster: PrepConfig, node: PrepConfig): PrepConfig {
  return { ...cluster, ...node };
}
