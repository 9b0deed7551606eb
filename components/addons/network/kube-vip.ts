import * as pulumi from "@pulumi/pulumi";
import { familyOf, httpsUrl } from "../../../config/addresses";
import type { ClusterConfig } from "../../../config/cluster";
import { apiPortOf } from "../../../config/cluster";
import { sha256 } from "../../../providers/common/fingerprint";
import type { AddonsOf } from "../addon";
import { lifecycleOf } from "../addon";
import type { KubeObject } from "../objects/object";
import { accountWith, inKubeSystem, TOLERATE_ALL, workload } from "../objects/system";

type Settings = NonNullable<ClusterConfig["network"]["vip"]>;

const NAME = "kube-vip";

const RULES = [
  { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get", "list", "watch", "create", "update"] },
  { apiGroups: [""], resources: ["nodes"], verbs: ["get", "list", "watch", "update", "patch"] },
  { apiGroups: [""], resources: ["pods"], verbs: ["list"] },
];

function environmentOf(cluster: ClusterConfig, { address, bgp, interface: link }: Settings): object[] {
  const values = {
    address,
    port: apiPortOf(cluster),
    vip_subnet: familyOf(address) === 4 ? 32 : 128,
    vip_interface: link ?? (bgp ? "lo" : ""),
    cp_enable: true,
    cp_namespace: "kube-system",
    svc_enable: false,
    vip_arp: !bgp,
    vip_leaderelection: !bgp,
    ...(bgp && { bgp_enable: true, bgp_as: bgp.asn }),
  };
  const field = (fieldPath: string): object => ({ fieldRef: { fieldPath } });
  const references = {
    vip_nodename: field("spec.nodeName"),
    ...(bgp && { bgp_routerid: field("status.hostIP"), bgp_peers: { secretKeyRef: { name: NAME, key: "peers" } } }),
  };
  return [
    ...Object.entries(values).map(([name, value]) => ({ name, value: String(value) })),
    ...Object.entries(references).map(([name, valueFrom]) => ({ name, valueFrom })),
  ];
}

function objectsOf(cluster: ClusterConfig, settings: Settings): KubeObject[] {
  const { version, image = `ghcr.io/kube-vip/kube-vip:${version}`, bgp } = settings;
  const peers = pulumi
    .output(bgp?.peers ?? [])
    .apply((known) =>
      known
        .map(({ address, asn, password = "", multihop }) =>
          [familyOf(address) === 4 ? address : `[${address}]`, asn, password, multihop].join(":"),
        )
        .join(","),
    );
  // Pods read the Secret only when they start. Its checksum stays as secret as it is.
  const annotations = bgp && { "k3s-pulumi/config": pulumi.secret(peers.apply(sha256)) };
  const container = {
    name: NAME,
    image,
    args: ["manager"],
    env: environmentOf(cluster, settings),
    securityContext: { capabilities: { add: ["NET_ADMIN", "NET_RAW"] } },
  };
  return [
    ...accountWith(NAME, RULES),
    ...(bgp ? [inKubeSystem("v1", "Secret", NAME, { stringData: { peers } })] : []),
    workload("DaemonSet", NAME, annotations, {
      serviceAccountName: NAME,
      hostNetwork: true,
      priorityClassName: "system-node-critical",
      nodeSelector: { "node-role.kubernetes.io/control-plane": "true" },
      tolerations: TOLERATE_ALL,
      containers: [container],
    }),
  ];
}

export const kubeVip: AddonsOf = (cluster) => {
  const { vip: settings, cni, cilium } = cluster.network;
  if (!settings) return [];
  const { address } = settings;
  const kubectl = [`--server=${httpsUrl(address, apiPortOf(cluster))}`, "get", "--raw", "/readyz"];
  return [
    {
      name: NAME,
      path: ["network", "vip"],
      phase: "network",
      // It reaches the API by its Service address, which is then Cilium's to serve.
      dependsOn: cni === "cilium" && cilium.kubeProxyReplacement ? ["cilium"] : [],
      ...lifecycleOf(cluster, settings),
      needs: ({ role }) => (role === "server" ? { flags: { "tls-san": [address] }, floatingAddresses: [address] } : {}),
      steps: () => [
        { objects: objectsOf(cluster, settings) },
        { condition: { what: "the API on the VIP", kubectl, after: settings.version } },
      ],
    },
  ];
};
