import { expect, test } from "vitest";
import { journey } from "../lab/harness";
import { releases } from "../released/support/fixtures";
import { buildRelease, releasedProject } from "../released/support/released-code";
import { eachNode, expectRestored, get, invocation, snapshots } from "./support/cluster";
import { object, serveChart } from "./support/placeholders";

for (const { name, commit } of releases) {
  journey(`a cluster that ${name} built`, { servers: 1, agents: 1 }, (lab) => {
    const addons = ["configmap/from-a-manifest", "configmap/from-a-chart"];
    const uids = async () => (await get(lab, "--namespace=shop", ...addons)).items.map(({ metadata }) => metadata.uid);
    const ledgerOn = (node: string) => lab.exec(node, "cat /var/lib/k3s-pulumi/ledger.json");
    const observe = async () => ({
      uids: await uids(),
      runs: await eachNode(lab.nodes, (node) => invocation(lab, node)),
      ledgers: await eachNode(lab.nodes, ledgerOn),
    });
    let blank, asReleased;

    test("the release builds it, with addons", async () => {
      const cwd = await releasedProject(lab, await buildRelease(commit));
      const repository = await serveChart(lab, "shop", "1.0.0", [object("v1", "ConfigMap", "from-a-chart")]);
      const objects = [object("v1", "Namespace", "shop"), object("v1", "ConfigMap", "from-a-manifest", "shop")];
      await lab.configure((config) => {
        config.artifacts.airgapImages = false;
        config.userKubeconfig = true;
        config.prep = { files: [{ path: "/etc/motd", content: "A node\n" }] };
        config.addons = {
          manifests: { base: { objects } },
          charts: { shop: { chart: "shop", version: "1.0.0", repository, namespace: "shop" } },
        };
      });
      blank = await snapshots(lab);
      await lab.up({ cwd });
      asReleased = await observe();
      expect(asReleased.uids).toHaveLength(addons.length);
    });

    test("today's up changes no resource, and at most adds components", async () => {
      const { stdout } = await lab.up("--json");
      const events = stdout.trim().split("\n");
      const steps = events.flatMap((line) => JSON.parse(line).resourcePreEvent?.metadata ?? []);
      expect(steps.map(({ type }) => type)).toContain("pulumi-nodejs:dynamic/k3s:Install");

      const isHarmless = (step) => step.op === "same" || (step.op === "create" && !step.new.custom);
      expect(steps.filter((step) => !isHarmless(step)).map(({ op, urn }) => `${op} ${urn}`)).toEqual([]);
    });

    test("refresh finds no drift", async () => {
      await lab.refresh("--expect-no-changes");
    });

    test("k3s has not restarted, the addons keep their uids, and the ledgers are as they were", async () => {
      expect(await observe()).toEqual(asReleased);
    });

    test("destroy leaves no difference", async () => {
      await lab.destroy();
      await expectRestored(lab, blank);
    });
  });
}
