import type { ClusterConfig } from "../cluster";
import type { Problem } from "../problems";

export const checkProxmox: (cluster: ClusterConfig) => Problem[] = () => [];
