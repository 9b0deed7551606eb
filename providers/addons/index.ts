import type { Provider } from "../lifecycle";
import { cacheAheadProvider } from "./cache-ahead";
import { calicoProvider } from "./calico";
import { clusterDnsProvider } from "./cluster-dns";
import { conditionProvider } from "./condition";
import { encryptionProvider } from "./encryption";
import { removalsProvider } from "./removals";

export const addonProviders: Record<string, Provider> = {
  AddonRemovals: removalsProvider,
  Calico: calicoProvider,
  ClusterDns: clusterDnsProvider,
  Condition: conditionProvider,
  DnsCacheAhead: cacheAheadProvider,
  Encryption: encryptionProvider,
};
