import type { Provider } from "../lifecycle";

export const addonProviders: Record<string, Provider> = {};
