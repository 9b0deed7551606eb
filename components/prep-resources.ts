import type * as pulumi from "@pulumi/pulumi";
import { isHostWide, onlyKeys, sysctlsOf } from "../config/sysctls";
import type { RcLocalInputs } from "../providers/prep/guest";
import type { SwapInputs } from "../providers/prep/swap";
import type { SysctlsInputs } from "../providers/prep/sysctls";
import { K3sResource } from "../providers/resource";
import { sharesManagedKernel } from "./proxmox";
import type { NodeWiring } from "./wiring";

export interface Prepared {
  /** The last resources, which the install waits for. */
  resources: pulumi.Resource[];
  /** Values whose change must restart k3s, such as a file's hash. Known in preview, and never secret. */
  restartOn: Record<string, pulumi.Input<string>>;
}

export function prepareMachine(wiring: NodeWiring, opts: pulumi.CustomResourceOptions): Prepared {
  const { name, plan, target: node } = wiring;
  const early = [
    new K3sResource<RcLocalInputs>("RcLocal", name, { node }, opts),
    ...(plan.node.prep.swap === "keep" ? [] : [new K3sResource<SwapInputs>("Swap", name, { node }, opts)]),
  ];
  const sharedKernel = sharesManagedKernel(plan);
  const values = onlyKeys(sysctlsOf(plan.cluster, plan.node), (key) => !sharedKernel || !isHostWide(key));
  const sysctls = new K3sResource<SysctlsInputs>("Sysctls", name, { node, ...values }, opts);
  return { resources: [...early, sysctls], restartOn: {} };
}
