import type { Provider } from "../lifecycle";

export const proxmoxProviders: Record<string, Provider> = {};
