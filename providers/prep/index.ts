import type { Provider } from "../lifecycle";

export const prepProviders: Record<string, Provider> = {};
