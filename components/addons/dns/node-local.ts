import type * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../../../config/addresses";
import type { ClusterConfig } from "../../../config/cluster";
import { clusterResolvers } from "../../../config/resolvers";
import { sha256 } from "../../../providers/common/fingerprint";
import type { Inputs } from "../../../providers/pulumi/resource";
import { K3sResource } from "../../../providers/pulumi/resource";
import type { CacheAheadArgs } from "../../../providers/resources/addons/cache-ahead";
import type { AddonsOf, ClusterContext } from "../addon";
import { lifecycleOf } from "../addon";

import type { KubeObject } from "../objects/object";
import { inKubeSystem, TOLERATE_ALL, workload } from "../objects/system";
import { customServers, renderCorefile, server, upstreamsOf } from "./corefile";

type Settings = NonNullable<ClusterConfig["dns"]["nodeLocal"]>;

const NAME = "node-local-dns";
const HEALTH_PORT = 9254;

function corefileOf(cluster: ClusterConfig, { address }: Settings): string {
  const host = familyOf(address) === 4 ? address : `[${address}]`;
  const common = [["bind", address], ["reload"], ["prometheus", ":9253"]];
  const toCluster = [["loop"], ["forward", ".", ...clusterResolvers(cluster), [["force_tcp"]]]];
  // A Service that does not exist yet may do so in a moment.
  const briefDenials = [
    ["success", 9984, 30],
    ["denial", 9984, 5],
  ];
  return renderCorefile([
    ...customServers(cluster, ...common),
    server(cluster.network.domain, ...common, ["cache", briefDenials], ...toCluster, [
      "health",
      `${host}:${HEALTH_PORT}`,
    ]),
    ...["in-addr.arpa", "ip6.arpa"].map((zone) => server(zone, ...common, ["cache", 30], ...toCluster)),
    server(".", ...common, ["cache", 30], ["loop"], ["forward", ".", ...upstreamsOf(cluster)]),
  ]);
}

function objectsOf(cluster: ClusterConfig, settings: Settings): KubeObject[] {
  const { address, image } = settings;
  const Corefile = corefileOf(cluster, settings);
  const httpGet = { host: address, path: "/health", port: HEALTH_PORT };
  const container = {
    name: "node-cache",
    image,
    args: ["-localip", address, "-conf", "/etc/coredns/Corefile", "-upstreamsvc", "kube-dns"],
    resources: { requests: { cpu: "100m", memory: "70Mi" }, limits: { memory: "200Mi" } },
    securityContext: { capabilities: { add: ["NET_ADMIN"] } },
    livenessProbe: { httpGet, initialDelaySeconds: 60, timeoutSeconds: 5 },
    readinessProbe: { httpGet, periodSeconds: 2, timeoutSeconds: 5 },
    volumeMounts: [
      { name: "config", mountPath: "/etc/coredns" },
      { name: "xtables-lock", mountPath: "/run/xtables.lock" },
    ],
  };
  const pod = {
    hostNetwork: true,
    dnsPolicy: "Default",
    automountServiceAccountToken: false,
    priorityClassName: "system-node-critical",
    // Long enough to take its link and rules away, and short because the node has no DNS meanwhile.
    terminationGracePeriodSeconds: 2,
    tolerations: TOLERATE_ALL,
    containers: [container],
    volumes: [
      { name: "config", configMap: { name: NAME } },
      { name: "xtables-lock", hostPath: { path: "/run/xtables.lock", type: "FileOrCreate" } },
    ],
  };
  const updateStrategy = { type: "RollingUpdate", rollingUpdate: { maxUnavailable: "20%" } };
  return [
    inKubeSystem("v1", "ConfigMap", NAME, { data: { Corefile } }),
    workload("DaemonSet", NAME, { "k3s-pulumi/config": sha256(Corefile) }, pod, { updateStrategy }),
  ];
}

export const nodeLocalDns: AddonsOf = (cluster) => {
  const settings = cluster.dns.nodeLocal;
  if (!settings) return [];
  return [
    {
      name: NAME,
      path: ["dns", "nodeLocal"],
      phase: "dns",
      dependsOn: cluster.dns.mode === "dual" ? ["second-coredns"] : [],
      ...lifecycleOf(cluster, settings),
      needs: () => ({ modules: ["dummy"], links: ["nodelocaldns"], ruleMarks: [`${settings.address}/`] }),
      steps: () => [{ objects: objectsOf(cluster, settings) }],
    },
  ];
};

/** Starts the cache in a live cluster before any kubelet is pointed at it. The addon then takes its objects over. */
export function createCacheAhead(
  wiring: Pick<ClusterContext, "name" | "cluster" | "parent" | "founding" | "peers">,
  later?: Promise<string[]>,
): pulumi.Resource[] {
  const { name, cluster, parent, founding, peers } = wiring;
  const settings = cluster.dns.nodeLocal;
  if (!settings) return [];
  const { mode, timeout } = lifecycleOf(cluster, settings);
  const objects = JSON.stringify({ apiVersion: "v1", kind: "List", items: objectsOf(cluster, settings) });
  const onceOurs = later?.then((names) => (names.includes(NAME) ? objects : undefined));
  const inputs = {
    cluster: peers.cluster,
    address: settings.address,
    __objects: (mode === "external" ? onceOurs : objects) as Inputs<CacheAheadArgs>["__objects"],
    __seconds: timeout,
    __peers: peers,
  };
  return [new K3sResource<CacheAheadArgs>("DnsCacheAhead", name, inputs, { parent, dependsOn: [founding] })];
}
