import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { failedUp } from "../support/cluster";
import { fieldOf, object, serveChart } from "../support/placeholders";

const configMap = (name) => object("v1", "ConfigMap", name, "shop");
const claim = (name) =>
  object("v1", "PersistentVolumeClaim", name, "shop", {
    spec: { accessModes: ["ReadWriteOnce"], storageClassName: "", resources: { requests: { storage: "1Mi" } } },
  });

journey("Pulumi's flags on a cluster's addons", { servers: 1 }, (lab) => {
  const uid = (what) => fieldOf(lab, `${what} -n shop`, ".metadata.uid");
  const data = () => Promise.all(["namespace shop", "pvc orders", "pvc uploads"].map(uid));
  const stored = async () => JSON.parse((await lab.pulumi("stack", "export")).stdout).deployment.resources;
  let installed;

  test("with protect, a destroy without a preview forgets no addon", async () => {
    const repository = await serveChart(lab, "web", "1.0.0", [claim("uploads")]);
    const objects = [object("v1", "Namespace", "shop"), claim("orders"), configMap("settings"), configMap("old")];
    await lab.configure((config) => {
      config.protect = true;
      config.addons = {
        manifests: { shop: { objects } },
        charts: { web: { chart: "web", repository, version: "1.0.0", namespace: "shop", wait: false } },
      };
    });
    await lab.up();
    installed = await data();
    expect(installed).not.toContain("");

    const before = await stored();
    const { code, output } = await lab.pulumi("destroy", "--yes", "--skip-preview");
    expect([code === 0, output]).toEqual([false, expect.stringContaining("protected")]);
    expect((await stored()).map(({ urn }) => urn).sort()).toEqual(before.map(({ urn }) => urn).sort());
  });

  test("--replace keeps a namespace and a claim, and makes other objects anew", async () => {
    const flags = ["Namespace", "PersistentVolumeClaim", "ConfigMap"].map((kind) => `--replace=**:${kind}::**`);
    expect((await lab.up(...flags)).output).toContain("4 replaced");
    expect(await data()).toEqual(installed);
    expect(await uid("configmap settings")).not.toBe("");
  });

  test("--replace and taint on a Helm release fail before they uninstall it", async () => {
    const { urn } = (await stored()).find(({ type }) => type.endsWith(":Release"));
    expect(await failedUp(lab, "--replace", urn)).toContain("still in use");
    await lab.pulumi("state", "taint", "--yes", urn);
    expect(await failedUp(lab)).toContain("still in use");
    await lab.pulumi("state", "untaint", "--yes", urn);
    await lab.up("--expect-no-changes");
    expect(await data()).toEqual(installed);
  });

  test("an object cannot be dropped in the run that makes another addon external", async () => {
    await lab.configure(({ addons }) => {
      addons.manifests.shop.objects.pop();
      addons.charts.web.mode = "external";
    });
    expect(await failedUp(lab)).toContain("removes ConfigMap/shop/old");

    await lab.configure(({ addons }) => delete addons.charts.web.mode);
    await lab.up();
    expect(await uid("configmap old")).toBe("");
    expect(await data()).toEqual(installed);
  });
});
