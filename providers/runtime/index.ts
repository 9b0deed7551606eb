import type { Provider } from "../lifecycle";

export const runtimeProviders: Record<string, Provider> = {};
