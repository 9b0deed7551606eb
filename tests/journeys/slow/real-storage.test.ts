import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, eachNode, succeeds } from "../support/cluster";
import { addonFile, loadImages, withAddons } from "../support/real-addons";

const [IMAGE, MANIFEST] = ["local-path-provisioner.tar", "local-storage.yaml"];

withAddons([IMAGE, MANIFEST], () => {
  journey(
    "verify on five nodes with the local-path provisioner",
    { servers: 3, agents: 2, freshStack: true },
    (lab) => {
      // The provisioner makes the parent of its volumes with the first one.
      const storage = async () => {
        const found = await eachNode(lab.nodes, (node) => lab.exec(node, "find /var/lib/rancher/k3s/storage || true"));
        return Object.values(found).join("");
      };

      test("up", async () => {
        await loadImages(lab, IMAGE);
        await lab.configure((config) => (config.addons = { traefik: false, metricsServer: false }));
        await lab.up();
        // k3s does this itself.
        if (lab.kind === "stand-in") await lab.kubectl("apply", "-f", addonFile(MANIFEST));
        await lab.kubectl(
          "wait",
          "-n",
          "kube-system",
          "--for=condition=Available",
          "--timeout=120s",
          "deploy",
          "--all",
        );
        expect(await storage()).toBe("");
      });

      test("every check passes, and the provisioner binds the claim", async () => {
        const began = Date.now();
        const output = await succeeds(cli(lab, "verify"));
        console.log(`${output}\nverify took ${((Date.now() - began) / 1000).toFixed(1)} s`);
        expect(output).toMatch(/passed +pod-network +pods reach each other across 5 nodes/);
        expect(output).toMatch(/passed +packaged-addons +available: coredns, local-path-provisioner/);
        expect(output).toMatch(/passed +storage +local-path binds a claim/);
      });

      test("the claim's volume and its directory are deleted", async () => {
        await eventually(async () => expect(await lab.kubectl("get", "pv", "-o", "name")).toBe(""), {
          timeout: 60_000,
        });
        expect(await storage()).toBe("/var/lib/rancher/k3s/storage\n");
      });
    },
  );
});
