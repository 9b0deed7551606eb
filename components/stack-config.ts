import * as pulumi from "@pulumi/pulumi";
import type { ClusterArgs } from "../config/schema";
import { fromStackConfig } from "../config/stack";
import { isConfigSecret } from "../providers/pulumi/sdk-internals";

function read(strict: boolean): { args: ClusterArgs; secretArgs: string[] } {
  const args = fromStackConfig(pulumi.runtime.allConfig(), {
    project: pulumi.getProject(),
    file: `Pulumi.${pulumi.getStack()}.yaml`,
    projectFile: "Pulumi.yaml",
    strict,
    warn: (message) => void pulumi.log.warn(message),
  });
  return {
    args: args as ClusterArgs,
    secretArgs: Object.keys(args).filter((key) => isConfigSecret(pulumi.runtime, `k3s:${key}`)),
  };
}

/** The current stack's `k3s:` keys, and which of them hold a secure value. `Cluster` validates them. */
export function readStackConfig(): { args: ClusterArgs; secretArgs: string[] } {
  return read(false);
}

/** The same for a program with no config keys of its own, where a key without the `k3s:` prefix is always an error. */
export function readStrictStackConfig(): { args: ClusterArgs; secretArgs: string[] } {
  return read(true);
}
