// A pod keeps the nameservers that it was created with, so those from before a kubelet's change must be recreated.
import * as z from "zod";
import { Failure, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import type { Pod } from "./in-cluster";
import { anyObject, isReady, itemsAt, node, pod } from "./in-cluster";

const kubeletConfig = z.object({ kubeletconfig: z.object({ clusterDNS: z.array(z.string()).default([]) }) });

/** When each Ready node's kubelet started, in milliseconds by that node's clock. */
async function kubeletStarts(api: Api, going: string[]): Promise<Map<string, number>> {
  const startOf = async (name: string): Promise<[string, number]> => {
    const kubelet = `/api/v1/nodes/${name}/proxy`;
    const { clusterDNS } = (await api.get(`${kubelet}/configz`, kubeletConfig)).kubeletconfig;
    if (clusterDNS.some((address) => going.includes(address))) {
      throw new Failure(
        `${name}: its kubelet still gives pods ${clusterDNS.join(", ")} for DNS, so that DNS server was not removed. ` +
          "If the node is paused, unpause it; then run `pulumi up` again.",
      );
    }
    const metrics = await api.kubectl(`asking ${name}'s kubelet`, ["get", "--raw", `${kubelet}/metrics/slis`]);
    return [name, 1000 * Number(/^process_start_time_seconds (\S+)$/m.exec(metrics)?.[1] ?? Date.now() / 1000)];
  };
  const nodes = await itemsAt(api, "/api/v1/nodes", node);
  return new Map(await Promise.all(nodes.filter(isReady).map(({ metadata }) => startOf(metadata.name))));
}

export function isStale({ spec, status }: Pod, starts: Map<string, number>): boolean {
  const usesClusterDns =
    spec.dnsPolicy === "ClusterFirstWithHostNet" || (spec.dnsPolicy === "ClusterFirst" && !spec.hostNetwork);
  const isLive = status.phase === "Running" || status.phase === "Pending";
  return usesClusterDns && isLive && Date.parse(status.startTime ?? "") < (starts.get(spec.nodeName ?? "") ?? 0);
}

/** The workload whose restart replaces a pod, if there is one. */
async function workloadFinder(api: Api): Promise<(pod: Pod) => string | undefined> {
  const sets = await itemsAt(api, "/apis/apps/v1/replicasets", anyObject);
  const ownersOf = new Map(
    sets.map(({ metadata }) => [`${metadata.namespace}/${metadata.name}`, metadata.ownerReferences]),
  );
  return ({ metadata: { namespace, ownerReferences } }) => {
    const [direct] = ownerReferences;
    const owner = direct?.kind === "ReplicaSet" ? ownersOf.get(`${namespace}/${direct.name}`)?.[0] : direct;
    return owner && /^(Deployment|StatefulSet|DaemonSet)$/.test(owner.kind) ? `${owner.kind}/${owner.name}` : undefined;
  };
}

const namesOf = (pods: Pod[]): string =>
  pods.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`).join(", ");

export async function recreateStalePods(api: Api, going: string[], seconds: number): Promise<void> {
  const starts = await kubeletStarts(api, going);
  const stale = async (): Promise<Pod[]> =>
    (await itemsAt(api, "/api/v1/pods", pod)).filter((one) => isStale(one, starts));
  const pods = (await stale()).filter(({ metadata }) => !metadata.deletionTimestamp);
  const workloadOf = await workloadFinder(api);
  const advice = "Delete them or let them finish, then run `pulumi up` again.";

  const restarts = new Map(pods.map((one) => [`${one.metadata.namespace}/${workloadOf(one)}`, one]));
  for (const [title, one] of restarts) {
    const workload = workloadOf(one);
    if (!workload) continue;
    progress("cluster", `restarting ${title}, whose pods have the old nameserver`);
    await api.kubectl(`restarting ${title}`, ["rollout", "restart", `--namespace=${one.metadata.namespace}`, workload]);
  }
  const unowned = pods.filter((one) => !workloadOf(one));
  if (unowned.length > 0) {
    throw new Failure(
      `These pods have the old nameserver, and no Deployment, StatefulSet or DaemonSet that could restart them: ${namesOf(unowned)}. ${advice}`,
    );
  }
  await waitUntil(
    { node: "cluster", what: "pods to get the new nameserver", seconds, explain: () => advice },
    async () => {
      const left = await stale();
      return left.length > 0 ? `${namesOf(left)} still run with the old one` : undefined;
    },
  );
}
