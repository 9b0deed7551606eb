import * as z from "zod";
import { defineProvider } from "../lifecycle";
import { progress } from "../report";
import { waitUntil } from "../wait";
import { troubledPods } from "./condition";
import { apiOf, inCluster, itemsAt } from "./in-cluster";
import { isReady, node, pod } from "./objects";

const inputs = z.object({
  ...inCluster,
  address: z.string(),
  /** Absent when someone else runs the cache. */
  __objects: z.string().optional(),
  __seconds: z.number().optional(),
});

export type CacheAheadInputs = z.output<typeof inputs>;

const CACHE_PODS = "/api/v1/namespaces/kube-system/pods?labelSelector=app.kubernetes.io/name%3Dnode-local-dns";

/** Has NodeLocal DNSCache answer on every Ready node. */
export const cacheAheadProvider = defineProvider<CacheAheadInputs>({
  inputs,

  check(olds, news) {
    if (!olds.address || olds.address === news.address) return {};
    const reason =
      `k3s:dns.nodeLocal.address cannot change while pods use ${olds.address as string}. ` +
      "Switch the cache off, run `pulumi up`, and switch it on with the new address.";
    return { refusals: [{ property: "address", reason }] };
  },

  async apply({ __objects, __seconds = 600, ...context }) {
    if (!__objects) return {};
    const api = await apiOf(context);
    progress("cluster", "starting the DNS cache before the kubelets use it");
    const apply = ["apply", "--server-side", "--force-conflicts", "--filename=-"];
    await api.kubectl("starting the DNS cache", apply, { input: __objects });
    const wait = { node: "cluster", what: "the DNS cache", seconds: __seconds, explain: () => troubledPods(api) };
    await waitUntil(wait, async () => {
      const [nodes, pods] = await Promise.all([itemsAt(api, "/api/v1/nodes", node), itemsAt(api, CACHE_PODS, pod)]);
      const served = new Set(pods.filter(isReady).map(({ spec }) => spec.nodeName));
      const lacking = nodes.filter(isReady).flatMap(({ metadata: { name } }) => (served.has(name) ? [] : [name]));
      return lacking.length > 0 ? `it is not ready on ${lacking.join(", ")}` : undefined;
    });
    return {};
  },
});
