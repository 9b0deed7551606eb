import type { Provider } from "../lifecycle";
import { rcLocalProvider } from "./guest";
import { swapProvider } from "./swap";
import { sysctlsProvider } from "./sysctls";
import { systemProvider } from "./system";

export const prepProviders: Record<string, Provider> = {
  RcLocal: rcLocalProvider,
  Swap: swapProvider,
  Sysctls: sysctlsProvider,
  System: systemProvider,
};
