import type { Provider } from "../lifecycle";
import { cacheAheadProvider } from "./cache-ahead";
import { calicoProvider } from "./calico";
import { chartDataProvider } from "./chart-data";
import { clusterDnsProvider } from "./cluster-dns";
import { conditionProvider } from "./condition";
import { encryptionProvider } from "./encryption";
import { recordProvider } from "./record";
import { removalsProvider } from "./removals";

export const addonProviders: Record<string, Provider> = {
  AddonRecord: recordProvider,
  AddonRemovals: removalsProvider,
  Calico: calicoProvider,
  ChartData: chartDataProvider,
  ClusterDns: clusterDnsProvider,
  Condition: conditionProvider,
  DnsCacheAhead: cacheAheadProvider,
  Encryption: encryptionProvider,
};
