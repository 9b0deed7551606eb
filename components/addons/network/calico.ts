import * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../../../config/addresses";
import type { ClusterConfig } from "../../../config/cluster";
import type { Needs } from "../../../config/needs/needs";
import type { Values } from "../../../config/sections/addon-options";
import { K3sResource } from "../../../providers/pulumi/resource";
import type { CalicoArgs, CalicoResults } from "../../../providers/resources/addons/calico";
import type { AddonsOf, Create, Reader, Step } from "../addon";
import { lifecycleOf, tcp, udp } from "../addon";
import type { KubeObject } from "../objects/object";
import { mergeValues, upstreamRelease } from "../upstream-chart";
import { fitManifest } from "./calico-manifest";

const PATH = ["network", "calico"];
const CHART = {
  name: "calico",
  namespace: "tigera-operator",
  chart: "tigera-operator",
  repository: "https://docs.tigera.io/calico/charts",
};

const ENCAPSULATIONS = {
  vxlan: "VXLAN",
  "vxlan-cross-subnet": "VXLANCrossSubnet",
  ipip: "IPIP",
  "ipip-cross-subnet": "IPIPCrossSubnet",
  none: "None",
};

const usesVxlan = ({ network }: ClusterConfig): boolean => network.calico.encapsulation.startsWith("vxlan");
const uses = ({ network }: ClusterConfig, family: number): boolean =>
  network.podCidr.map(familyOf).some((used) => used === family);

function installationOf(cluster: ClusterConfig): Values {
  const { podCidr, calico } = cluster.network;
  const ipPools = podCidr.map((cidr) => ({
    name: `default-ipv${familyOf(cidr)}-ippool`,
    cidr,
    // IP-in-IP carries only IPv4.
    encapsulation: familyOf(cidr) === 6 && !usesVxlan(cluster) ? "None" : ENCAPSULATIONS[calico.encapsulation],
    natOutgoing: "Enabled",
  }));
  const detection = podCidr.map((cidr): [string, Values] => [
    `nodeAddressAutodetectionV${familyOf(cidr)}`,
    { kubernetes: "NodeInternalIP" },
  ]);
  const bgp = usesVxlan(cluster) ? "Disabled" : "Enabled";
  return { calicoNetwork: { bgp, containerIPForwarding: "Enabled", ipPools, ...Object.fromEntries(detection) } };
}

/** Applied with encryption off too, since only that switches it off again. */
function felixOf(cluster: ClusterConfig): KubeObject {
  const { encryption } = cluster.network;
  return {
    apiVersion: "crd.projectcalico.org/v1",
    kind: "FelixConfiguration",
    metadata: { name: "default" },
    spec: { wireguardEnabled: encryption && uses(cluster, 4), wireguardEnabledV6: encryption && uses(cluster, 6) },
  };
}

function operatorSteps(cluster: ClusterConfig, read: Reader, migrated: pulumi.Output<boolean>): Step[] {
  const settings = cluster.network.calico;
  const releaseWith = (installation: Values): Values => ({
    installation,
    manageCRDs: false,
    goldmane: { enabled: false },
    whisker: { enabled: false },
  });
  const fresh = upstreamRelease(read, PATH, settings, { ...CHART, values: releaseWith(installationOf(cluster)) });
  // In a migration the operator fills the Installation in from what is running.
  const inherited = mergeValues(releaseWith({}), settings.values);
  const wait = (what: string, ...args: string[]): Step => ({
    condition: { what, kubectl: ["wait", "--timeout=5s", ...args], after: settings.version },
  });
  return [
    { release: { ...fresh, values: migrated.apply((was) => (was ? inherited : fresh.values)) } },
    wait("Calico's migration", "--for=delete", "--namespace=kube-system", "daemonset/calico-node"),
    wait("Calico", "--for=condition=Available", "tigerastatus/calico"),
  ];
}

function stepsOf(cluster: ClusterConfig, read: Reader): Step[] {
  const { install, encapsulation, version, files } = cluster.network.calico;
  const manifest = usesVxlan(cluster) ? "calico-vxlan.yaml" : "calico.yaml";
  const file = install === "operator" ? "v1_crd_projectcalico_org.yaml" : manifest;
  const url = `https://raw.githubusercontent.com/projectcalico/calico/${version}/manifests/${file}`;
  const objects = fitManifest(read.files(PATH, files ?? [url], { pinned: !files }), cluster);
  const [migrated, resolve] = pulumi.deferredOutput<boolean>();
  const remember: Create = (name, peers, opts) => {
    const inputs = { cluster: peers.cluster, install, encapsulation, version, __peers: peers };
    const resource = new K3sResource<CalicoArgs, CalicoResults>("Calico", name, inputs, opts, ["migrated"]);
    resolve(resource.result("migrated"));
    return resource;
  };
  return [
    { create: remember },
    // Retained, because in a migration the operator takes some of them over and deletes the others itself.
    { objects: [...objects, felixOf(cluster)], retain: true },
    ...(install === "operator" ? operatorSteps(cluster, read, migrated) : []),
  ];
}

function needsOf(cluster: ClusterConfig): Partial<Needs> {
  const { encryption, podCidr, calico } = cluster.network;
  return {
    modules: [...(calico.encapsulation.startsWith("ipip") ? ["ipip"] : []), ...(encryption ? ["wireguard"] : [])],
    ports: [
      ...(usesVxlan(cluster) ? udp(4789) : tcp(179)),
      ...(calico.install === "operator" ? tcp(5473) : []),
      ...(encryption ? udp(...podCidr.map((range) => (familyOf(range) === 4 ? 51820 : 51821))) : []),
    ],
    links: ["cali*", "tunl*", "vxlan.calico", "vxlan-v6.calico", "wireguard.cali", "wg-v6.cali"],
    ruleMarks: ["cali:", "cali-"],
    directories: ["/var/lib/calico", "/run/calico", "/var/log/calico"],
  };
}

export const calico: AddonsOf = (cluster) => {
  if (cluster.network.cni !== "calico") return [];
  return [
    {
      name: "calico",
      path: PATH,
      phase: "network",
      ...lifecycleOf(cluster, cluster.network.calico),
      needs: () => needsOf(cluster),
      steps: (read) => stepsOf(cluster, read),
    },
  ];
};
