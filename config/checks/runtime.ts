import type { ClusterConfig } from "../cluster";
import type { Problem } from "../problems";

export const checkRuntime: (cluster: ClusterConfig) => Problem[] = () => [];
