// What is done over SSH on hypervisors, for containers that exist and for those that are created.
import * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../../config/addresses";
import { loginOf } from "../../config/cluster";
import type { NodePlan } from "../../config/needs/needs";
import type { ProxmoxConfig } from "../../config/sections/proxmox-pools";
import { isHostWide, KUBELET_SYSCTLS, onlyKeys, sysctlsOf } from "../../config/sysctls";
import type { Share } from "../../providers/host/proxmox/share";
import type { Inputs } from "../../providers/pulumi/resource";
import { K3sResource } from "../../providers/pulumi/resource";
import type { HypervisorInputs, HypervisorResults } from "../../providers/resources/proxmox/hypervisor";
import type { Login } from "../../providers/ssh/target";
import { storedLogin } from "../wiring";

export interface Scope {
  name: string;
  config: ProxmoxConfig;
  cluster: pulumi.Output<string>;
  parent: pulumi.Resource;
}

export interface Hypervisors {
  resources: pulumi.Resource[];
  /** With the host keys that are remembered. */
  logins: Record<string, Inputs<Login>>;
}

export function trustHypervisors({ name, config, cluster, parent }: Scope): Hypervisors {
  const trusted = Object.entries(config.hypervisors).map(([key, { host, ssh }]) => {
    const login = storedLogin(loginOf(host, config.ssh, ssh));
    const resource = new K3sResource<HypervisorInputs, HypervisorResults>(
      "ProxmoxHypervisor",
      `${name}-${key}`,
      { hypervisor: { cluster, name: key, ssh: login } },
      { parent },
      ["hostKey"],
    );
    return { key, resource, login: { ...login, hostKey: resource.result("hostKey") } };
  });
  return {
    resources: trusted.map(({ resource }) => resource),
    logins: Object.fromEntries(trusted.map(({ key, login }) => [key, login])),
  };
}

/** k3s loads these itself, which it cannot do from a container. */
const NETFILTER_MODULES = { 4: ["iptable_nat", "iptable_filter"], 6: ["ip6table_nat", "ip6table_filter"] };

/** An exact value could lower the hypervisor's own, so it gets only those that the kubelet would set anyway. */
export function shareOf({ cluster, node, needs }: NodePlan): { share: Share; withheld: string[] } {
  const { floors, exact } = onlyKeys(sysctlsOf(cluster, node), isHostWide);
  const isKubelets = ([key, value]: [string, string]): boolean => KUBELET_SYSCTLS[key] === value;
  const netfilter = cluster.network.podCidr.flatMap((range) => NETFILTER_MODULES[familyOf(range)]);
  const modules = [...new Set([...needs.modules, ...netfilter])].sort();
  return {
    share: { modules, floors, exact: Object.fromEntries(Object.entries(exact).filter(isKubelets)) },
    withheld: Object.entries(exact).flatMap((setting) => (isKubelets(setting) ? [] : setting[0])),
  };
}

export function warnOfWithheld(plans: NodePlan[], parent: pulumi.Resource): void {
  const keys = [...new Set(plans.flatMap((plan) => shareOf(plan).withheld))].join(", ");
  const advice = "Use prep.sysctlMin, or set them there yourself.";
  if (keys)
    void pulumi.log.warn(
      `Containers share ${keys} with their hypervisor, so prep.sysctl skips them. ${advice}`,
      parent,
    );
}
