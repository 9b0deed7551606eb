import type { ClusterConfig } from "../../../config/cluster";
import { argumentOf } from "../../../config/flags";
import type { AddonsOf, Step } from "../addon";
import { lifecycleOf, tcp, udp } from "../addon";
import type { KubeObject } from "../objects/object";
import { upstreamRelease } from "../upstream-chart";

type Settings = NonNullable<ClusterConfig["network"]["metallb"]>;

const namespace = "metallb-system";
const CHART = { name: "metallb", namespace, chart: "metallb", repository: "https://metallb.github.io/metallb" };

const NAMESPACE: KubeObject = {
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name: namespace, labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
};

function custom(kind: string, name: string, spec: object): KubeObject {
  return {
    apiVersion: `metallb.io/${kind === "BGPPeer" ? "v1beta2" : "v1beta1"}`,
    kind,
    metadata: { name, namespace },
    spec,
  };
}

function poolObjects({ pools }: Settings): KubeObject[] {
  return Object.entries(pools).flatMap(([name, { addresses, autoAssign, announce, interfaces }]) => [
    custom("IPAddressPool", name, { addresses, autoAssign }),
    custom(announce === "l2" ? "L2Advertisement" : "BGPAdvertisement", name, { ipAddressPools: [name], interfaces }),
  ]);
}

function peerObjects({ peers }: Settings): KubeObject[] {
  return Object.entries(peers).flatMap(([name, { address, asn, localAsn, port, multihop, password }]) => {
    const metadata = { name: `bgp-${name}`, namespace };
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata,
      type: "kubernetes.io/basic-auth",
      stringData: { password },
    };
    const spec = { myASN: localAsn, peerASN: asn, peerAddress: address, peerPort: port, ebgpMultiHop: multihop };
    return [...(password ? [secret] : []), custom("BGPPeer", name, { ...spec, passwordSecret: password && metadata })];
  });
}

/** The webhook refuses everything for a moment after its pod is ready. An advertisement is valid by itself. */
function webhookCondition({ version }: Settings): Step {
  const input = JSON.stringify(custom("L2Advertisement", "k3s-pulumi-probe", {}));
  const kubectl = ["create", "--dry-run=server", "--filename=-"];
  return { condition: { what: "MetalLB's webhook", kubectl, input, after: version } };
}

export const metallb: AddonsOf = (cluster) => {
  const settings = cluster.network.metallb;
  if (!settings) return [];
  const path = ["network", "metallb"];
  return [
    {
      name: "metallb",
      path,
      phase: "workloads",
      ...lifecycleOf(cluster, settings),
      needs: ({ flags }) => ({
        ports: [...tcp(7946), ...udp(7946)],
        // Otherwise every node answers ARP for the Services' addresses.
        ...(argumentOf(flags["kube-proxy-arg"], "proxy-mode") === "ipvs" && {
          flags: { "kube-proxy-arg": ["ipvs-strict-arp=true"] },
        }),
      }),
      steps: (read) => [
        { objects: [NAMESPACE] },
        { release: upstreamRelease(read, path, settings, { ...CHART, values: { frrk8s: { enabled: false } } }) },
        webhookCondition(settings),
        { objects: [...poolObjects(settings), ...peerObjects(settings)] },
      ],
    },
  ];
};
