// What a node gets besides preparation and k3s. A default node gets none of it.
import type * as command from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { runtimeOf } from "../config/needs/container-runtime";
import type { RuntimeInputs } from "../providers/host/runtime/external-runtime";
import type { HookName } from "../providers/procedures/node/hook";
import { programCommand } from "../providers/programs/program";
import { K3sResource } from "../providers/pulumi/resource";
import { absentIfUnknown } from "../providers/pulumi/sdk-internals";
import type { CniPluginsArgs } from "../providers/resources/cni-plugins";
import type { RuntimeResults } from "../providers/resources/runtime";
import type { UserKubeconfigInputs } from "../providers/resources/user-kubeconfig";
import { optionalParts } from "./optional-parts";
import type { Prepared } from "./prep-resources";
import type { NodeWiring } from "./wiring";

const DEFAULT_SECONDS = 600;

/**
 * The resource for one hook of a node, if it has that hook. It is a `local.Command` that calls our own SSH, because
 * `remote.Command` has another client, which knows no ssh config.
 */
export function createHook(hook: HookName, wiring: NodeWiring, opts: pulumi.CustomResourceOptions): pulumi.Resource[] {
  const { node } = wiring.plan;
  const { [hook]: script, timeout: seconds = DEFAULT_SECONDS } = node.hooks;
  if (!script) return [];

  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a cluster without hooks never loads this SDK
  const { local } = require("@pulumi/command") as typeof command;
  const isRemoval = hook === "beforeRemoval";
  // The program ignores the ledger's id. It is there so that Pulumi calls again for a machine that was rebuilt.
  const toRun = isRemoval ? {} : { script, ledgerId: wiring.ledgerId && absentIfUnknown(wiring.ledgerId) };
  const call = { node: wiring.target, role: node.role, seconds, ...toRun };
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

type Stage<T> = (wiring: NodeWiring, opts: pulumi.CustomResourceOptions) => T;

function after(resources: pulumi.Resource[], opts: pulumi.CustomResourceOptions): pulumi.CustomResourceOptions {
  return resources.length > 0 ? { ...opts, dependsOn: resources } : opts;
}

const createCniPlugins: Stage<pulumi.Resource[]> = ({ name, plan: { cluster, node }, target }, opts) => {
  if (!optionalParts(cluster, node)["cni-plugins"]) return [];
  const { version, mirror, folder = mirror ? undefined : cluster.artifacts.folder } = cluster.cniPlugins;
  const inputs = {
    node: target,
    version,
    shared: cluster.network.cni !== "flannel",
    __source: { mirror, folder },
    __adopt: cluster.adopt,
  };
  return [new K3sResource<CniPluginsArgs>("CniPlugins", name, inputs, opts)];
};

const createRuntime: Stage<Prepared> = ({ name, plan: { cluster, node }, target }, opts): Prepared => {
  const { type, socket, ...runtime } = runtimeOf(cluster, node);
  if (type === "embedded" || !socket) return { resources: [], restartOn: {} };
  const { dataDir, removal, network } = cluster;
  const flannel = network.cni === "flannel" ? { dataDir, keepData: removal.keepData } : undefined;
  const inputs = { ...runtime, node: target, type, socket, flannel };
  const resource = new K3sResource<RuntimeInputs, RuntimeResults>("Runtime", name, inputs, opts, ["driver"]);
  // Only the machine knows a detected driver, and the kubelet must follow it in the same run.
  const cgroupDriver = runtime.cgroupDriver ?? resource.result("driver").apply((driver) => driver ?? "");
  return { resources: [resource], restartOn: { cgroupDriver } };
};

/** After the machine's preparation and before the install. The hook comes first, as it may install the runtime. */
export const beforeInstall: Stage<Prepared> = (wiring, opts) => {
  const hook = createHook("beforeInstall", wiring, opts);
  const plugins = createCniPlugins(wiring, after(hook, opts));
  const { resources, restartOn } = createRuntime(wiring, after([...hook, ...plugins], opts));
  return { resources: [...hook, ...plugins, ...resources], restartOn };
};

const createUserKubeconfig: Stage<pulumi.Resource[]> = ({ name, plan: { cluster, node }, target }, opts) => {
  if (!optionalParts(cluster, node)["user-kubeconfig"]) return [];
  const renewedBy = [node.version, cluster.rotateCertificates ?? ""];
  return [new K3sResource<UserKubeconfigInputs>("UserKubeconfig", name, { node: target, renewedBy }, opts)];
};

/** After the install; deleted before it. */
export const afterInstall: Stage<pulumi.Resource[]> = (wiring, opts) => {
  const kubeconfig = createUserKubeconfig(wiring, opts);
  const last = after(kubeconfig, opts);
  return [...kubeconfig, ...createHook("afterInstall", wiring, last), ...createHook("beforeRemoval", wiring, last)];
};
