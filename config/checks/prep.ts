import type { ClusterConfig } from "../cluster";
import type { Problem } from "../problems";

export const checkPrep: (cluster: ClusterConfig) => Problem[] = () => [];
