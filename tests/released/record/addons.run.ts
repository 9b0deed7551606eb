import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "vitest";
import { serveCniPlugins } from "../../journeys/support/cni-plugins";
import { cniDaemonSet, crd, GATEWAY, loadPlaceholderImage, object } from "../../journeys/support/placeholders";
import { PLACEHOLDER, saveManifest, serveChart, workload } from "../../journeys/support/placeholders";
import { eventually, journey } from "../../lab/harness";
import { releasedProject } from "../support/released-code";
import { built, saveLedgers, saveStack } from "./recording";

const timeout = 180;

journey("Calico, DNS, a chart and manifests, through a tunnel", { servers: 1 }, (lab) => {
  test("record", async () => {
    const cwd = await releasedProject(lab, built);
    await serveCniPlugins(lab);
    await loadPlaceholderImage(lab, "server1", { coreDns: true });

    const crds = [
      crd("crd.projectcalico.org/v1", "FelixConfiguration", "Cluster"),
      crd("operator.tigera.io/v1", "TigeraStatus", "Cluster"),
    ];
    await copyFile(await saveManifest(lab, "crds.yaml", crds), join(cwd, "crds.yaml"));
    const status = object("operator.tigera.io/v1", "TigeraStatus", "calico", undefined, {
      status: { conditions: [{ type: "Available", status: "True" }] },
    });
    await serveChart(lab, "tigera-operator", "v3.32.1", [status, cniDaemonSet("cni", "kube-system")]);
    const repository = await serveChart(lab, "shop", "1.0.0", [object("v1", "ConfigMap", "shop")]);

    await lab.configure((config) => {
      config.apiTunnel = true;
      config.network = {
        cni: "calico",
        encryption: true,
        calico: { install: "operator", version: "v3.32.1", files: "crds.yaml", repository, timeout },
      };
      config.dns = {
        upstreams: GATEWAY,
        nodeLocal: { image: PLACEHOLDER, timeout },
        redirects: { "shop.test": "192.0.2.80" },
      };
      const objects = [
        object("v1", "Namespace", "web"),
        object("v1", "Secret", "login", "web", { stringData: { password: "throwaway" } }),
        workload("Deployment", "web", "web"),
      ];
      config.addons = {
        charts: { shop: { chart: "shop", version: "1.0.0", repository, namespace: "shop", values: { size: 2 } } },
        manifests: {
          web: { objects, dependsOn: ["shop"], timeout },
          seed: { objects: [object("v1", "ConfigMap", "seed", "default")], mode: "once" },
          theirs: { objects: [object("v1", "ConfigMap", "theirs", "default")], mode: "external" },
        },
      };
    });

    // What Calico would do once it has set up WireGuard.
    const publishKey = "HOME=/tmp k3s kubectl annotate node server1 projectcalico.org/WireguardPublicKey=AAAA";
    await Promise.all([lab.up({ cwd }), eventually(() => lab.exec("server1", publishKey), { interval: 3000 })]);
    await saveStack(lab, "addons", cwd, ["crds.yaml"]);
    await saveLedgers(lab, "addons", lab.nodes);
  });
});
