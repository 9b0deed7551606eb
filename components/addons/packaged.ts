// The components that k3s installs by itself.
import type { Values } from "../../config/sections/addon-options";
import type { AddonsOf } from "./addon";
import type { KubeObject } from "./objects/object";
import { toYaml } from "./objects/resources";

function traefikConfig(values: Values): KubeObject {
  return {
    apiVersion: "helm.cattle.io/v1",
    kind: "HelmChartConfig",
    metadata: { name: "traefik", namespace: "kube-system" },
    spec: { valuesContent: toYaml(values) },
  };
}

export const packaged: AddonsOf = ({ addons, network }) => {
  const switches = {
    traefik: addons.traefik,
    servicelb: addons.servicelb ?? !network.metallb,
    "local-storage": addons.localStorage,
    "metrics-server": addons.metricsServer,
  };
  const disable = Object.entries(switches).flatMap(([name, on]) => (on ? [] : [name]));
  return [
    {
      name: "k3s.packaged",
      path: ["addons", "traefik"],
      phase: "workloads",
      needs: ({ role }) => (role === "server" && disable.length > 0 ? { flags: { disable } } : {}),
      steps() {
        const objects = addons.traefik?.values ? [traefikConfig(addons.traefik.values)] : [];
        return [{ objects, inline: objects }];
      },
    },
  ];
};
