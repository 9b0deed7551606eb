import type { NodeConfig } from "../../../config/cluster";
import type { Flags } from "../../../config/flags";
import type { NeededPort } from "../../../config/needs/needs";

export const udp = (...ports: number[]): NeededPort[] => ports.map((port) => ({ port: String(port), protocol: "udp" }));
export const tcp = (...ports: number[]): NeededPort[] => ports.map((port) => ({ port: String(port), protocol: "tcp" }));

export const onServers = ({ role }: NodeConfig, flags: Flags): Flags => (role === "server" ? flags : {});

export const WITHOUT_FLANNEL: Flags = { "flannel-backend": "none", "disable-network-policy": true };

/** Where a CNI other than k3s's own puts its plugins and their configuration. */
export const CNI_DIRECTORIES = ["/etc/cni/net.d", "/opt/cni/bin"];
