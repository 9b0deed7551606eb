// The entry point that stored state calls, as `k3s-pulumi/provider`. It and the type names are permanent.
import { addonProviders } from "./addons";
import { clusterProviders } from "./cluster";
import { k3sProviders } from "./k3s";
import type { Provider } from "./lifecycle";
import { prepProviders } from "./prep";
import { proxmoxProviders } from "./proxmox";
import { runtimeProviders } from "./runtime";

const PROVIDERS = {
  ...clusterProviders,
  ...prepProviders,
  ...runtimeProviders,
  ...k3sProviders,
  ...addonProviders,
  ...proxmoxProviders,
} as Record<string, Provider>;

export function provider(type: string): Provider {
  const found = PROVIDERS[type];
  if (!found) throw new Error(`The state holds a ${type} from a later k3s-pulumi. Use that release.`);
  return found;
}
