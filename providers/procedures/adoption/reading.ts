// All that a stack file has to say about a running node and its cluster, whoever installed it. It changes nothing.
import * as z from "zod";
import type { Foreign } from "../../host/adoption/foreign";
import { findForeign, readFiles, readServiceFiles, readUnit } from "../../host/adoption/foreign";
import type { Claim } from "../../host/claim/claim";
import { claimMemo } from "../../host/claim/claim";
import { ADMIN_KUBECONFIG, pathsOf, REGISTRIES_FILE, serviceOf } from "../../host/k3s/paths";
import { startedMemo } from "../../host/k3s/state";
import { ACTIVE_SWAP_SCRIPT, parseActiveSwap } from "../../host/prep/swap/active";
import { surveyOf } from "../../host/prep/survey";
import { kubectl } from "../../kubernetes/api";
import type { KubeNode } from "../../kubernetes/objects";
import { kubeNode, listOf } from "../../kubernetes/objects";
import { HEADER } from "../../ledger/file";
import { ledgerOf } from "../../ledger/ledger";
import type { Result } from "../../ssh/connection";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { LiveNode } from "./live";
import { examineUnit } from "./live";
import type { OwnPreparation } from "./own-preparation";
import { readOwnPreparation } from "./own-preparation";

export interface NodeReading extends LiveNode {
  /** The cluster's CA certificate, which tells it from another one that has the same names. */
  authority?: string;
  /** The text of registries.yaml. */
  registries?: string;
  hasSwap: boolean;
  hasFirewall: boolean;
  hasUsualBinary: boolean;
  /** On a node that k3s-pulumi installed. */
  own?: OwnPreparation & { claim: Claim };
}

/** Other people's files stay in place on a node of ours, so only our own count. */
async function findOwnUnit(machine: Machine): Promise<Foreign | undefined> {
  const role = startedMemo.read(await ledgerOf(machine))?.role;
  if (!role) return undefined;
  const files = [...(await readServiceFiles(machine))].filter(([, text]) => text.includes(HEADER));
  return readUnit(serviceOf(role), new Map(files));
}

/** Nothing for a machine without k3s. */
export async function readNode(machine: Machine): Promise<NodeReading | undefined> {
  const ownUnit = await findOwnUnit(machine);
  const unit = ownUnit ?? (await findForeign(machine));
  if (!unit) return undefined;
  const authority = `${unit.dataDir}/agent/server-ca.crt`;
  const claim = ownUnit && claimMemo.read(await ledgerOf(machine));
  const [live, files, swap, { traits }, hasUsualBinary, preparation] = await Promise.all([
    examineUnit(machine, unit),
    readFiles(machine, "reading k3s's files", [authority, REGISTRIES_FILE]),
    machine.run("looking for swap", ACTIVE_SWAP_SCRIPT),
    surveyOf(machine),
    machine.holds("looking for k3s", sh`[ -x ${pathsOf(machine.facts).binary} ]`),
    claim && readOwnPreparation(machine, unit.dataDir),
  ]);
  return {
    ...live,
    authority: files.get(authority),
    registries: files.get(REGISTRIES_FILE),
    hasSwap: !machine.facts.container && parseActiveSwap(swap).areas.size > 0,
    hasFirewall: traits.has("ufw") || traits.has("firewalld"),
    hasUsualBinary,
    own: claim && preparation && { ...preparation, claim },
  };
}

const workload = z.object({ metadata: z.object({ namespace: z.string(), name: z.string() }) });

export interface ClusterReading {
  nodes: KubeNode[];
  /** Its DaemonSets, Deployments and StatefulSets. */
  workloads: { namespace: string; name: string }[];
}

/** Asks a server's API. */
export async function readCluster(machine: Machine, { binary }: LiveNode): Promise<ClusterReading> {
  const get = (path: string): Promise<Result> =>
    machine.attempt(
      `reading ${path}`,
      kubectl(machine, ["get", "--raw", path, "--request-timeout=30s"], ADMIN_KUBECONFIG, sh`${binary}`),
    );
  const [nodes, ...lists] = await Promise.all([
    get("/api/v1/nodes"),
    ...["daemonsets", "deployments", "statefulsets"].map((kind) => get(`/apis/apps/v1/${kind}`)),
  ]);
  return {
    nodes: listOf(kubeNode).parse(JSON.parse(machine.outputOf("asking k3s for its Nodes", nodes))),
    workloads: lists
      .flatMap(({ status, stdout }) => (status === 0 ? listOf(workload).parse(JSON.parse(stdout)) : []))
      .map(({ metadata }) => metadata),
  };
}
