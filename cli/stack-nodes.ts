// A stack's nodes as Pulumi has them, so that the commands also work for a program of the user's own.
import { Command } from "commander";
import * as z from "zod";
import { isMap } from "../config/values";
import { flagValues } from "../providers/host/k3s/host-flags";
import { installInputs } from "../providers/host/k3s/settings";
import type { Api } from "../providers/kubernetes/api";
import { reachServer } from "../providers/procedures/rollout/servers";
import { login, LOGIN_SECRETS, target } from "../providers/ssh/target";
import type { PulumiOptions } from "./pulumi";
import { pulumi } from "./pulumi";
import { secretsAmong } from "./secrets";
import { nameIn, typesIn } from "./urn";

export interface StackChoice {
  stack?: string;
  cluster?: string;
}

export function stackCommand(name: string): Command {
  return new Command(name)
    .option("-s, --stack <name>", "the stack; by default the selected one")
    .option("--cluster <name>", "the Cluster, in a program that has several");
}

const stackNode = installInputs.pick({ role: true, version: true, datastore: true }).extend({
  node: target.extend({ cluster: z.string().default("") }),
  token: z.string().optional(),
  config: flagValues,
  files: z.record(z.string(), z.unknown()),
  labels: installInputs.shape.labels.catch({}),
  taints: installInputs.shape.taints.catch([]),
  env: z.record(z.string(), z.unknown()).catch({}),
  /** The inputs of the node's resources, by type, such as `System`. */
  resources: z.record(z.string(), z.unknown()).default({}),
});

export type StackNode = z.output<typeof stackNode>;

const resource = z.object({
  urn: z.string(),
  type: z.string().optional(),
  id: z.string().optional(),
  inputs: z.unknown().optional(),
  outputs: z.unknown().optional(),
  /** The old copy of a resource that is being replaced. */
  delete: z.boolean().optional(),
});

export type StoredResource = z.output<typeof resource>;

/** What a preview gives for a secret, whatever it is asked. */
export const HIDDEN = "[secret]";

/** Unwraps secrets, and leaves out those that a preview does not show. */
export function plainValue(key: string, value: unknown): unknown {
  if (value === HIDDEN && ["token", ...Object.keys(LOGIN_SECRETS)].includes(key)) return undefined;
  return isMap(value) && typeof value.plaintext === "string" ? JSON.parse(value.plaintext, plainValue) : value;
}

export function nodesAmong(resources: StoredResource[], chosen: string | undefined): StackNode[] {
  const typeOf = (urn: string): string => typesIn(urn).split(":").at(-1) ?? "";
  const byName = Map.groupBy(resources, ({ urn }) => nameIn(urn));
  const beside = (install: string): Record<string, unknown> =>
    Object.fromEntries((byName.get(nameIn(install)) ?? []).map(({ urn, inputs }) => [typeOf(urn), inputs]));
  const installs = resources
    .filter(({ urn }) => urn.includes("/k3s:Install::"))
    .map(({ urn, inputs }) => ({ urn, node: { ...stackNode.parse(inputs), resources: beside(urn) } }));
  const clusters = Map.groupBy(installs, ({ urn, node }) => nameIn(urn).slice(0, -node.node.name.length - 1));
  if (clusters.size > 1 && chosen === undefined)
    throw new Error(`Choose with --cluster: ${[...clusters.keys()].join(", ")}.`);
  const nodes = (chosen === undefined ? installs : (clusters.get(chosen) ?? [])).map(({ node }) => node);
  return nodes.sort((a, b) => b.role.localeCompare(a.role) || a.node.name.localeCompare(b.node.name));
}

const exportState = ({ stack }: StackChoice): Promise<string> =>
  pulumi(["stack", "export", "--show-secrets"], { stack });

function currentResources(json: unknown): StoredResource[] {
  const state = z.object({ deployment: z.object({ resources: z.array(resource).default([]) }) });
  return state.parse(json).deployment.resources.filter((one) => !one.delete);
}

/** The state's resources. `secrets` are the texts that are encrypted in the inputs of its nodes' k3s. */
export async function storedResources(
  choice: StackChoice,
): Promise<{ resources: StoredResource[]; secrets: string[] }> {
  const exported = await exportState(choice);
  return {
    resources: currentResources(JSON.parse(exported, plainValue)),
    secrets: secretsAmong(currentResources(JSON.parse(exported))),
  };
}

export async function deployedResources(choice: StackChoice): Promise<StoredResource[]> {
  return currentResources(JSON.parse(await exportState(choice), plainValue));
}

/** As last deployed; empty when nothing is. */
export async function deployedNodes(choice: StackChoice): Promise<StackNode[]> {
  return nodesAmong(await deployedResources(choice), choice.cluster);
}

/** As the next `up` would have them. */
export async function plannedNodes({ stack, cluster }: StackChoice, env?: PulumiOptions["env"]): Promise<StackNode[]> {
  const preview = z.object({ steps: z.array(z.object({ op: z.string(), newState: resource.optional() })) });
  const printed = await pulumi(["preview", "--json", "--show-sames"], { stack, env });
  // Loaded here, since the SDK would make every command slow to start.
  const { UNKNOWN } = await import("../providers/pulumi/sdk-internals.js");
  const knownValue = (key: string, value: unknown): unknown => (value === UNKNOWN ? undefined : plainValue(key, value));
  const resources = preview.parse(JSON.parse(printed, knownValue)).steps.flatMap(({ newState }) => newState ?? []);
  const nodes = nodesAmong(resources, cluster);
  if (nodes.length === 0 && cluster !== undefined) throw new Error(`The program has no cluster named ${cluster}.`);
  return nodes;
}

/** Adds the SSH secrets that a preview hides, from the stack's config. */
export async function withSshSecrets(nodes: StackNode[], { stack }: StackChoice): Promise<StackNode[]> {
  const secrets = login.pick(LOGIN_SECRETS).catch({});
  const config = z.object({
    "k3s:ssh": z.object({ objectValue: secrets }).optional(),
    "k3s:nodes": z.object({ objectValue: z.record(z.string(), z.object({ ssh: secrets })).catch({}) }).optional(),
  });
  const given = config.parse(JSON.parse(await pulumi(["config", "--json", "--show-secrets"], { stack })));
  return nodes.map(({ node, ...entry }) => {
    const own = { ...given["k3s:ssh"]?.objectValue, ...given["k3s:nodes"]?.objectValue[node.name]?.ssh };
    const ssh = { ...own, ...(node.ssh.privateKeyFile && { privateKey: undefined }), ...node.ssh };
    return { ...entry, node: { ...node, ssh } };
  });
}

/** The first server whose API is ready now. */
export async function readyServer(nodes: StackNode[]): Promise<{ server: StackNode; api: Api } | undefined> {
  for (const server of nodes.filter(({ role }) => role === "server")) {
    const api = await reachServer(server.node);
    if (api && !(await api.obstacle())) return { server, api };
  }
  return undefined;
}
