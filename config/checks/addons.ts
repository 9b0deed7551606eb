import type { ClusterConfig } from "../cluster";
import type { Problem } from "../problems";

export const checkAddons: (cluster: ClusterConfig) => Problem[] = () => [];
