import * as z from "zod";
import { Failure, indent } from "../common/report";
import { waitUntil } from "../common/wait";
import type { Api } from "./api";
import { lastLine } from "./api";
import type { KubeNode } from "./objects";
import { listOf } from "./objects";

export const drainSettings = z.object({
  enabled: z.boolean(),
  timeout: z.number(),
  gracePeriod: z.number().optional(),
  deleteEmptyDirData: z.boolean(),
  force: z.boolean(),
  podSelector: z.string().optional(),
});

export type DrainSettings = z.output<typeof drainSettings>;

/** On a Node that we cordoned, so that a later run can tell it from one that the user did. */
export const CORDON_ANNOTATION = "k3s-pulumi/cordoned";

/** Drained in short calls, because other nodes' requests queue behind each on the server's one shell. */
const CALL_SECONDS = 10;

export async function cordon(api: Api, node: KubeNode): Promise<void> {
  if (node.spec.unschedulable) return;
  await api.patchNode(node.metadata.name, {
    metadata: { annotations: { [CORDON_ANNOTATION]: "true" } },
    spec: { unschedulable: true },
  });
}

export function isCordonedByUs(node: KubeNode): boolean {
  return CORDON_ANNOTATION in node.metadata.annotations;
}

export async function uncordon(api: Api, nodeName: string): Promise<void> {
  if (!(await api.node(nodeName))?.metadata.annotations[CORDON_ANNOTATION]) return;
  await api.patchNode(nodeName, {
    metadata: { annotations: { [CORDON_ANNOTATION]: null } },
    spec: { unschedulable: null },
  });
}

export function drainArguments(nodeName: string, settings: DrainSettings): string[] {
  return [
    "drain",
    nodeName,
    "--ignore-daemonsets",
    `--timeout=${Math.min(CALL_SECONDS, settings.timeout)}s`,
    ...(settings.deleteEmptyDirData ? ["--delete-emptydir-data"] : []),
    ...(settings.force ? ["--force"] : []),
    ...(settings.gracePeriod === undefined ? [] : [`--grace-period=${settings.gracePeriod}`]),
    ...(settings.podSelector ? [`--pod-selector=${settings.podSelector}`] : []),
  ];
}

const budget = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string() }),
  status: z.object({ disruptionsAllowed: z.number().default(0) }).prefault({}),
});

async function blockingBudgets(api: Api, said: string): Promise<string> {
  const namespaces = [...said.matchAll(/-n "([^"]+)".*disruption budget/g)].map(([, namespace]) => namespace);
  const budgets = namespaces.length > 0 ? await api.get("/apis/policy/v1/poddisruptionbudgets", listOf(budget)) : [];
  const names = budgets
    .filter(({ metadata, status }) => status.disruptionsAllowed === 0 && namespaces.includes(metadata.namespace))
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  const cause = names.length > 0 ? `The PodDisruptionBudget ${names.join(", ")} allows no disruption. ` : "";
  return `${cause}Add capacity for the pods, or raise k3s:upgrade.drain.timeout.`;
}

/** Evicts the pods of a cordoned Node. */
export async function drain(api: Api, name: string, nodeName: string, settings: DrainSettings): Promise<void> {
  let said = "";
  const wait = {
    node: name,
    what: "its pods to leave",
    seconds: settings.timeout,
    explain: () => blockingBudgets(api, said),
  };
  await waitUntil(wait, async () => {
    const result = await api.attempt(`draining ${nodeName}`, drainArguments(nodeName, settings), {
      seconds: CALL_SECONDS,
    });
    if (result.status === 0) return undefined;
    said = result.stderr;
    const refusal = /^cannot delete .*/m.exec(said)?.[0];
    if (!refusal) return /disruption budget/.test(said) ? "a PodDisruptionBudget holds them" : lastLine(result);
    throw new Failure(
      `${name}: cannot be drained:\n${indent(refusal)}\nRemove those pods, or see force and deleteEmptyDirData in k3s:upgrade.drain.`,
    );
  });
}
