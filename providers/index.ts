// The entry point that stored state calls, as `k3s-pulumi/provider`. It and the type names are permanent.
import "./pulumi/quick-start";
import { Failure } from "./common/report";
import type { Provider } from "./pulumi/provider";
import { endWithEngine } from "./pulumi/sdk-internals";
import { cacheAheadProvider } from "./resources/addons/cache-ahead";
import { calicoProvider } from "./resources/addons/calico";
import { chartDataProvider } from "./resources/addons/chart-data";
import { clusterDnsProvider } from "./resources/addons/cluster-dns";
import { conditionProvider } from "./resources/addons/condition";
import { deletionsProvider } from "./resources/addons/deletions";
import { encryptionProvider } from "./resources/addons/encryption";
import { recordProvider } from "./resources/addons/record";
import { removalsProvider } from "./resources/addons/removals";
import { apiRouteProvider } from "./resources/api-route";
import { claimProvider } from "./resources/claim";
import { cniPluginsProvider } from "./resources/cni-plugins";
import { credentialsProvider } from "./resources/credentials";
import { foundingProvider } from "./resources/founding";
import { identityProvider } from "./resources/identity";
import { installProvider } from "./resources/install";
import { membershipProvider } from "./resources/membership";
import { bootProvider } from "./resources/proxmox/boot";
import { consentProvider } from "./resources/proxmox/consent";
import { containerProvider } from "./resources/proxmox/container";
import { hypervisorProvider } from "./resources/proxmox/hypervisor";
import { instanceProvider } from "./resources/proxmox/instance";
import { retirementProvider } from "./resources/proxmox/retirement";
import { rcLocalProvider } from "./resources/rc-local";
import { rosterProvider } from "./resources/roster";
import { externalRuntimeProvider } from "./resources/runtime";
import { stagingProvider } from "./resources/staging";
import { swapProvider } from "./resources/swap";
import { sysctlsProvider } from "./resources/sysctls";
import { systemProvider } from "./resources/system";
import { upgradeStepsProvider } from "./resources/upgrade-steps";
import { userKubeconfigProvider } from "./resources/user-kubeconfig";
import { verificationProvider } from "./resources/verification";

const PROVIDERS = {
  Identity: identityProvider,
  Roster: rosterProvider,
  Claim: claimProvider,
  RcLocal: rcLocalProvider,
  Swap: swapProvider,
  System: systemProvider,
  Sysctls: sysctlsProvider,
  CniPlugins: cniPluginsProvider,
  Runtime: externalRuntimeProvider,
  Staging: stagingProvider,
  Founding: foundingProvider,
  UpgradeSteps: upgradeStepsProvider,
  Install: installProvider,
  UserKubeconfig: userKubeconfigProvider,
  Credentials: credentialsProvider,
  Membership: membershipProvider,
  Verification: verificationProvider,
  ApiRoute: apiRouteProvider,

  AddonDeletions: deletionsProvider,
  AddonRecord: recordProvider,
  AddonRemovals: removalsProvider,
  Calico: calicoProvider,
  ChartData: chartDataProvider,
  ClusterDns: clusterDnsProvider,
  Condition: conditionProvider,
  DnsCacheAhead: cacheAheadProvider,
  Encryption: encryptionProvider,

  ProxmoxBoot: bootProvider,
  ProxmoxConsent: consentProvider,
  ProxmoxContainer: containerProvider,
  ProxmoxHypervisor: hypervisorProvider,
  ProxmoxInstance: instanceProvider,
  ProxmoxRetirement: retirementProvider,
} satisfies Record<string, Provider>;

type ResourceType = keyof typeof PROVIDERS;

endWithEngine();

/** Given a property, Pulumi would begin a refusal with its whole value, or with `{<nil>}`. */
function withBareRefusals(methods: Provider): Provider {
  return {
    ...methods,
    async check(olds, news) {
      const checked = await methods.check?.(olds, news);
      return { ...checked, failures: checked?.failures?.map(({ reason }) => ({ property: "", reason })) };
    },
  };
}

export function provider(type: string): Provider {
  if (Object.hasOwn(PROVIDERS, type)) return withBareRefusals(PROVIDERS[type as ResourceType]);
  throw new Failure(`The state holds a ${type} from a later release of k3s-pulumi. Install that release.`);
}
