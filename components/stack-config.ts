import * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "../config/schema";
import { fromStackConfig } from "../config/stack";

/** The current stack's `k3s:` keys, and which of them hold a secure value. `Cluster` validates them. */
export function readStackConfig(): { args: ClusterArgs; secretArgs: string[] } {
  const args = fromStackConfig(pulumi.runtime.allConfig(), {
    project: pulumi.getProject(),
    file: `Pulumi.${pulumi.getStack()}.yaml`,
  });
  const { isConfigSecret } = pulumi.runtime as unknown as { isConfigSecret: (key: string) => boolean };
  return { args: args as ClusterArgs, secretArgs: Object.keys(args).filter((key) => isConfigSecret(`k3s:${key}`)) };
}
