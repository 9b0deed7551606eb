// Fits Calico's plain manifest to the cluster. Only settings that its operator can migrate are used.
import type { ClusterConfig } from "../../../config/cluster";
import type { KubeObject } from "../objects/object";

interface Container {
  name: string;
  env?: { name: string; value?: string }[];
}

function withSettings(daemonSet: KubeObject, { network }: ClusterConfig): KubeObject {
  const { encapsulation } = network.calico;
  const use = (kind: string): string =>
    !encapsulation.startsWith(kind) ? "Never" : encapsulation === kind ? "Always" : "CrossSubnet";
  const settings = {
    CALICO_IPV4POOL_CIDR: network.podCidr[0],
    CALICO_IPV4POOL_IPIP: use("ipip"),
    CALICO_IPV4POOL_VXLAN: use("vxlan"),
    IP_AUTODETECTION_METHOD: "kubernetes-internal-ip",
  };
  const fitted = structuredClone(daemonSet);
  const { containers } = (fitted.spec as { template: { spec: { containers: Container[] } } }).template.spec;
  for (const container of containers.filter(({ name }) => name === "calico-node")) {
    container.env = [
      ...(container.env ?? []).filter(({ name }) => !(name in settings)),
      ...Object.entries(settings).map(([name, value]) => ({ name, value })),
    ];
  }
  return fitted;
}

/** k3s's servicelb forwards inside its pods. The text has unquoted placeholders, so it cannot be parsed as JSON. */
function withForwarding(configMap: KubeObject): KubeObject {
  const data = configMap.data as Record<string, string>;
  const text = data.cni_network_config;
  if (!text || text.includes("container_settings")) return configMap;
  const setting = `"container_settings": ${JSON.stringify({ allow_ip_forwarding: true })},`;
  return { ...configMap, data: { ...data, cni_network_config: text.replace(/"type":\s*"calico",/, `$& ${setting}`) } };
}

export function fitManifest(objects: KubeObject[], cluster: ClusterConfig): KubeObject[] {
  return objects.map((object) => {
    const title = `${object.kind}/${object.metadata.name}`;
    if (title === "DaemonSet/calico-node") return withSettings(object, cluster);
    return title === "ConfigMap/calico-config" ? withForwarding(object) : object;
  });
}
