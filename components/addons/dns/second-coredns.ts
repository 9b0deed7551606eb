import type { ClusterConfig } from "../../../config/cluster";
import { secondCoreDnsAddress } from "../../../config/resolvers";
import { sha256 } from "../../../providers/common/fingerprint";
import type { AddonsOf } from "../addon";
import { lifecycleOf } from "../addon";
import type { KubeObject } from "../objects/object";
import { accountWith, inKubeSystem, labelsOf, workload } from "../objects/system";
import { customServers, renderCorefile, server, upstreamsOf } from "./corefile";

const NAME = "second-coredns";

const RULES = [
  { apiGroups: [""], resources: ["endpoints", "services", "pods", "namespaces"], verbs: ["list", "watch"] },
  { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: ["list", "watch"] },
];

function corefileOf(cluster: ClusterConfig): string {
  const reverse = ["in-addr.arpa", "ip6.arpa"];
  const inCluster = [
    ["pods", "insecure"],
    ["fallthrough", ...reverse],
  ];
  return renderCorefile([
    ...customServers(cluster),
    server(
      ".",
      ["health"],
      ["ready"],
      ["kubernetes", cluster.network.domain, ...reverse, inCluster],
      ["prometheus", ":9153"],
      ["forward", ".", ...upstreamsOf(cluster)],
      ["cache", 30],
      ["loop"],
      ["loadbalance"],
    ),
  ]);
}

function objectsOf(cluster: ClusterConfig): KubeObject[] {
  const Corefile = corefileOf(cluster);
  const container = {
    name: "coredns",
    image: cluster.dns.second.image,
    args: ["-conf", "/etc/coredns/Corefile"],
    resources: { requests: { cpu: "100m", memory: "70Mi" }, limits: { memory: "170Mi" } },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { add: ["NET_BIND_SERVICE"], drop: ["ALL"] } },
    livenessProbe: { httpGet: { path: "/health", port: 8080 }, initialDelaySeconds: 60 },
    readinessProbe: { httpGet: { path: "/ready", port: 8181 }, periodSeconds: 2 },
    volumeMounts: [{ name: "config", mountPath: "/etc/coredns", readOnly: true }],
  };
  const first = { labelSelector: { matchLabels: { "k8s-app": "kube-dns" } }, topologyKey: "kubernetes.io/hostname" };
  const apart = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: first }] };
  const ports = ["UDP", "TCP"].map((protocol) => ({ name: `dns-${protocol.toLowerCase()}`, port: 53, protocol }));
  const service = { clusterIP: secondCoreDnsAddress(cluster), selector: labelsOf(NAME), ports };
  return [
    ...accountWith(NAME, RULES),
    inKubeSystem("v1", "ConfigMap", NAME, { data: { Corefile } }),
    inKubeSystem("v1", "Service", NAME, { spec: service }),
    workload(
      "Deployment",
      NAME,
      { "k3s-pulumi/config": sha256(Corefile) },
      {
        serviceAccountName: NAME,
        dnsPolicy: "Default",
        priorityClassName: "system-cluster-critical",
        affinity: { podAntiAffinity: apart },
        tolerations: ["CriticalAddonsOnly", "node-role.kubernetes.io/control-plane"].map((key) => ({
          key,
          operator: "Exists",
        })),
        containers: [container],
        volumes: [{ name: "config", configMap: { name: NAME } }],
      },
    ),
  ];
}

export const secondCoreDns: AddonsOf = (cluster) => {
  if (cluster.dns.mode !== "dual") return [];
  return [
    {
      name: NAME,
      path: ["dns", "second"],
      phase: "dns",
      ...lifecycleOf(cluster, cluster.dns.second),
      steps: () => [{ objects: objectsOf(cluster) }],
    },
  ];
};
