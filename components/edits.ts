// A hash of all that can change each part of a cluster, by which the Roster numbers the edits of the stack file.
import * as pulumi from "@pulumi/pulumi";
import { readFileSync } from "node:fs";
import type { ClusterConfig } from "../config/cluster";
import { localPath } from "../config/local-path";
import type { NodePlan } from "../config/needs/needs";
import { sysctlsOf } from "../config/sysctls";
import { fingerprint, sha256 } from "../providers/common/fingerprint";
import { topics } from "../providers/pulumi/revisions";
import { mapPending } from "./ordering";

/** Resolves only what is not there yet, since `pulumi.output` would make promises for every value of every node. */
function hashOf(value: unknown): pulumi.Input<string> {
  const pending: unknown[] = [];
  const plain = mapPending(value, (item) => pending.push(item));
  const hash = fingerprint(plain).slice(0, 12);
  if (pending.length === 0) return hash;
  return pulumi.all(pending).apply((values) => fingerprint([hash, values]).slice(0, 12));
}

// These name what to leave out, so that a new key counts until someone shows that it need not.
function sharedByPreparations(cluster: ClusterConfig): object {
  const { nodes, groups, addons, upgrade, version, token, serverConfig, agentConfig, rotateCertificates, ...shared } =
    cluster;
  return shared;
}

function preparationOf({ cluster, node, needs }: NodePlan): object {
  const { version, labels, taints, flags, config, groups, layers, ...machine } = node;
  const sources = node.prep.files.map(({ source }) => source && sha256(readFileSync(localPath(source))));
  return [machine, { ...needs, flags: undefined }, sysctlsOf(cluster, node), sources];
}

/** A secret, because a weak password could be guessed from its hash. */
export function editsOf(
  cluster: ClusterConfig,
  plans: NodePlan[],
  token: pulumi.Output<string>,
): pulumi.Output<Record<string, string>> {
  const shared = hashOf(sharedByPreparations(cluster));
  const nodes = plans.map((plan) => ({
    name: plan.node.name,
    prep: hashOf(preparationOf(plan)),
    k3s: hashOf([plan.node, plan.needs.flags, cluster.serverConfig["agent-token"], cluster.rotateCertificates]),
  }));
  const hashes = pulumi.all([shared, hashOf(token), nodes]).apply(([sharedHash, tokenHash, nodeHashes]) => {
    const joined = (...parts: unknown[]): string => fingerprint([sharedHash, ...parts]).slice(0, 12);
    const ofNodes = nodeHashes.flatMap(({ name, prep, k3s }): [string, string][] => [
      [topics.prep(name), joined(prep)],
      [topics.k3s(name), joined(prep, k3s, tokenHash)],
    ]);
    return { ...Object.fromEntries(ofNodes), [topics.token]: tokenHash, [topics.any]: joined(ofNodes) };
  });
  return pulumi.secret(hashes);
}
