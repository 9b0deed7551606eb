import type { Provider } from "../lifecycle";
import { bootProvider } from "./boot";
import { consentProvider } from "./consent";
import { containerProvider } from "./container";
import { hypervisorProvider } from "./hypervisor";
import { instanceProvider } from "./instance";
import { retirementProvider } from "./retirement";

export const proxmoxProviders: Record<string, Provider> = {
  ProxmoxHypervisor: hypervisorProvider,
  ProxmoxContainer: containerProvider,
  ProxmoxConsent: consentProvider,
  ProxmoxInstance: instanceProvider,
  ProxmoxBoot: bootProvider,
  ProxmoxRetirement: retirementProvider,
};
