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

/** In seconds. Shorter than kube-vip's own, yet long enough for etcd to elect a leader. */
const LEASE = { vip_leaseduration: 12, vip_renewdeadline: 9, vip_retryperiod: 1 };

/** BGP has no lease to lose. k3s answers /ping without a login. */
function healthCheck(cluster: ClusterConfig): object {
  const host =
    familyOf(cluster.network.podCidr[0] ?? "") === 6 ? "[$(KUBERNETES_SERVICE_HOST)]" : "$(KUBERNETES_SERVICE_HOST)";
  return {
    control_plane_health_check_address: `https://${host}:${apiPortOf(cluster)}/ping`,
    control_plane_health_check_ca_path: "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
    control_plane_health_check_period_seconds: 2,
  };
}

function environmentOf(cluster: ClusterConfig, { address, bgp, interface: link }: Settings): object[] {
  const values = {
    address,
    port: apiPortOf(cluster),
    KUBERNETES_SERVICE_PORT: apiPortOf(cluster),
    vip_subnet: familyOf(address) === 4 ? 32 : 128,
    vip_interface: link ?? (bgp ? "lo" : ""),
    cp_enable: true,
    cp_namespace: "kube-system",
    svc_enable: false,
    vip_arp: !bgp,
    vip_leaderelection: !bgp,
    ...(bgp ? { bgp_enable: true, bgp_as: bgp.asn, ...healthCheck(cluster) } : LEASE),
  };
  const field = (fieldPath: string): object => ({ fieldRef: { fieldPath } });
  const references = {
    vip_nodename: field("spec.nodeName"),
    // The container outlives k3s. With only its own server to renew the lease through, it then gives the address up.
    KUBERNETES_SERVICE_HOST: field("status.hostIP"),
    ...(bgp && { bgp_routerid: field("status.hostIP"), bgp_peers: { secretKeyRef: { name: NAME, key: "peers" } } }),
  };
  // A value can use only the variables before it.
  return [
    ...Object.entries(references).map(([name, valueFrom]) => ({ name, valueFrom })),
    ...Object.entries(values).map(([name, value]) => ({ name, value: String(value) })),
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
  const settings = cluster.network.vip;
  if (!settings) return [];
  const { address } = settings;
  const kubectl = [`--server=${httpsUrl(address, apiPortOf(cluster))}`, "get", "--raw", "/readyz"];
  return [
    {
      name: NAME,
      path: ["network", "vip"],
      phase: "network",
      ...lifecycleOf(cluster, settings),
      needs: ({ role }) => (role === "server" ? { flags: { "tls-san": [address] }, floatingAddresses: [address] } : {}),
      steps: () => [
        { objects: objectsOf(cluster, settings) },
        { condition: { what: "the API on the VIP", kubectl, after: settings.version } },
      ],
    },
  ];
};
