// The Operator Lifecycle Manager. Its uninstall is in providers/addons/olm.ts.
import { OLM } from "../../providers/procedures/addons/olm";
import type { AddonsOf } from "./addon";
import { lifecycleOf } from "./addon";

const RELEASES = "https://github.com/operator-framework/operator-lifecycle-manager/releases/download";

export const olm: AddonsOf = (cluster) => {
  const settings = cluster.addons.olm;
  if (!settings) return [];
  const { version, files } = settings;
  const path = ["addons", "olm"];
  const upstream = ["crds.yaml", "olm.yaml"].map((asset) => `${RELEASES}/${version}/${asset}`);
  const kubectl = ["wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=5s"];
  return [
    {
      name: "olm",
      path,
      guard: OLM,
      phase: "workloads",
      ...lifecycleOf(cluster, settings),
      steps: (read) => [
        { objects: read.files(path, files ?? upstream, { pinned: !files }) },
        {
          condition: {
            what: "OLM's package server",
            kubectl: [...kubectl, "--namespace=olm", "clusterserviceversions.operators.coreos.com/packageserver"],
            after: version,
          },
        },
      ],
    },
  ];
};
