// Hooks are `local.Command`s that call our own SSH. `remote.Command` has another client, which knows no ssh config.
import type * as command from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { hooksOf } from "../config/needs/runtime";
import type { HookName } from "../providers/host/runtime/hook";
import { programCommand } from "../providers/programs/program";
import type { NodeWiring } from "./wiring";

const DEFAULT_SECONDS = 600;

/** The resource for one hook of a node, if it has that hook. */
export function createHook(hook: HookName, wiring: NodeWiring, opts: pulumi.CustomResourceOptions): pulumi.Resource[] {
  const { cluster, node } = wiring.plan;
  const { [hook]: script, timeout: seconds = DEFAULT_SECONDS } = hooksOf(cluster, node);
  if (!script) return [];

  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a cluster without hooks never loads this SDK
  const { local } = require("@pulumi/command") as typeof command;
  const isRemoval = hook === "beforeRemoval";
  const call = { node: wiring.target, role: node.role, seconds, script: isRemoval ? undefined : script };
  const args = {
    ...(isRemoval ? { delete: hook } : { create: hook, update: hook }),
    interpreter: programCommand("hook"),
    stdin: pulumi.secret(pulumi.jsonStringify(call)),
    addPreviousOutputInEnv: false,
  };
  return [
    new local.Command(`${wiring.name}-${hook}`, args, { ...opts, additionalSecretOutputs: ["stdout", "stderr"] }),
  ];
}
