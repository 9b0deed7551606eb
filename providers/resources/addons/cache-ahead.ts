import * as z from "zod";
import { progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { isReady, itemsAt, node, pod, troubledPods } from "../../procedures/addons/in-cluster";
import { peers } from "../../procedures/peers";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({
  cluster: z.string(),
  address: z.string(),
});

const context = z.object({
  peers,
  /** Absent when someone else runs the cache. */
  objects: z.string().optional(),
  seconds: z.number().optional(),
});

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type CacheAheadArgs = WithContext<Inputs, Context>;

const CACHE_PODS = "/api/v1/namespaces/kube-system/pods?labelSelector=app.kubernetes.io/name%3Dnode-local-dns";

/** Has NodeLocal DNSCache answer on every Ready node. */
export const cacheAheadProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,

  check(olds, news) {
    if (!olds.address || olds.address === news.address) return {};
    const reason =
      `k3s:dns.nodeLocal.address cannot change while pods use ${olds.address as string}. ` +
      "Switch the cache off, run `pulumi up`, and switch it on with the new address.";
    return { refusals: [{ property: "address", reason }] };
  },

  async apply(_inputs, { peers, objects, seconds = 600 }) {
    if (!objects) return {};
    const api = await findApi(peers);
    progress("cluster", "starting the DNS cache before the kubelets use it");
    const apply = ["apply", "--server-side", "--force-conflicts", "--filename=-"];
    await api.kubectl("starting the DNS cache", apply, { input: objects });
    const wait = { node: "cluster", what: "the DNS cache", seconds, explain: () => troubledPods(api) };
    await waitUntil(wait, async () => {
      const [nodes, pods] = await Promise.all([itemsAt(api, "/api/v1/nodes", node), itemsAt(api, CACHE_PODS, pod)]);
      const served = new Set(pods.filter(isReady).map(({ spec }) => spec.nodeName));
      const lacking = nodes.filter(isReady).flatMap(({ metadata: { name } }) => (served.has(name) ? [] : [name]));
      return lacking.length > 0 ? `it is not ready on ${lacking.join(", ")}` : undefined;
    });
    return {};
  },
});
