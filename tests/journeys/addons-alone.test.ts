import { cp, mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journey } from "../lab/harness";
import { checkout } from "../lab/harness/process";
import { succeeds } from "./support/cluster";
import { crd, object, serveChart } from "./support/placeholders";

const configMap = (name, namespace) => object("v1", "ConfigMap", name, namespace, { data: { value: name } });
const claim = (name, namespace?) =>
  object("v1", "PersistentVolumeClaim", name, namespace, {
    spec: { accessModes: ["ReadWriteOnce"], storageClassName: "", resources: { requests: { storage: "1Mi" } } },
  });

const SHOP = [
  object("example.com/v1", "Widget", "blue", "shop"),
  configMap("settings", "shop"),
  claim("orders", "shop"),
  object("v1", "Namespace", "shop"),
  crd("example.com/v1", "Widget"),
];

const SHOP_DATA = ["namespace shop", "persistentvolumeclaim orders", "customresourcedefinition widgets.example.com"];
const CHART_DATA = ["namespace web", "persistentvolumeclaim uploads", "customresourcedefinition gadgets.example.com"];

journey("Addons alone, on a cluster that another stack built", { servers: 1 }, (lab) => {
  const cwd = join(lab.scratch, "apps");
  const program = { name: "apps", args: undefined, options: {} };
  let [listed, before, installed] = [];

  const pulumi = (...args: string[]) => lab.pulumi(...args, { cwd });
  async function up(args, ...flags: string[]) {
    program.args = { kubeconfig: "kubeconfig", ...args };
    await writeFile(join(cwd, "addons.json"), JSON.stringify(program));
    return pulumi("up", "--yes", "--skip-preview", ...flags);
  }

  /** The uids of what the addons made, by kind and name. */
  async function objects() {
    const kinds = "namespaces,configmaps,persistentvolumeclaims,customresourcedefinitions";
    const { items } = JSON.parse(await lab.kubectl("get", kinds, "--all-namespaces", "--output=json"));
    const all = items.map(({ kind, metadata }) => [`${kind.toLowerCase()} ${metadata.name}`, metadata]);
    const ours = all.filter(([title, { namespace = "" }]) => !before?.[title] && !namespace.startsWith("kube-"));
    return Object.fromEntries(
      ours.filter(([title]) => !title.includes(" kube-")).map(([title, { uid }]) => [title, uid]),
    );
  }
  const asInstalled = (titles) => Object.fromEntries(titles.map((title) => [title, installed[title]]));

  test("it applies manifests and a chart in order, with the servers' SSH off", async () => {
    const chart = [configMap("greeting"), claim("uploads"), crd("example.com/v1", "Gadget")];
    const [repository] = await Promise.all([serveChart(lab, "web", "1.0.0", chart), lab.up()]);
    await lab.exec("server1", "systemctl stop ssh");
    before = await objects();

    await cp(join(import.meta.dirname, "fixtures/addons-alone"), cwd, { recursive: true });
    await mkdir(join(cwd, "node_modules"));
    await symlink(checkout, join(cwd, "node_modules/k3s-pulumi"));
    await symlink(join(checkout, "node_modules/@pulumi"), join(cwd, "node_modules/@pulumi"));
    await writeFile(join(cwd, "package.json"), JSON.stringify({ type: "module", main: "index.mjs" }));
    await writeFile(
      join(cwd, "Pulumi.yaml"),
      "name: apps\nruntime: { name: nodejs, options: { typescript: false } }\n",
    );
    const kubeconfig = await lab.kubectl("config", "view", "--raw");
    await writeFile(join(cwd, "kubeconfig"), kubeconfig);
    await succeeds(pulumi("stack", "init", "lab"));

    listed = {
      manifests: {
        shop: { objects: SHOP },
        gadget: { objects: object("example.com/v1", "Gadget", "red", "web"), dependsOn: "web" },
      },
      charts: { web: { chart: "web", repository, version: "1.0.0", namespace: "web", wait: false } },
    };
    await succeeds(up(listed));

    installed = await objects();
    const expected = [...SHOP_DATA, ...CHART_DATA, "configmap settings", "configmap greeting"];
    expect(Object.keys(installed).sort()).toEqual(expected.sort());
    expect(await lab.kubectl("get", "widgets,gadgets", "--all-namespaces")).toMatch(/blue[^]*red/);
    expect((await pulumi("stack", "export")).stdout).not.toContain(/client-key-data: (\S+)/.exec(kubeconfig)[1]);
  });

  test("after a refresh, renaming an entry, or the component with an alias, changes nothing", async () => {
    await succeeds(pulumi("refresh", "--yes", "--skip-preview"));
    const { shop, gadget } = listed.manifests;
    listed.manifests = { store: shop, gadget };
    Object.assign(program, { name: "renamed", options: { aliases: [{ name: "apps" }] } });
    await succeeds(up(listed, "--expect-no-changes"));
    expect(await objects()).toEqual(installed);
  });

  test("removing the entries prunes all but the data, and a revert finds the data again", async () => {
    await succeeds(up({}));
    expect(await objects()).toEqual(asInstalled([...SHOP_DATA, ...CHART_DATA]));
    expect(await lab.kubectl("get", "widgets,gadgets", "--all-namespaces")).toBe("");

    await succeeds(up(listed));
    const reverted = await objects();
    expect(reverted).toMatchObject(asInstalled([...SHOP_DATA, ...CHART_DATA]));
    expect(Object.keys(reverted).sort()).toEqual(Object.keys(installed).sort());
  });

  test("--replace keeps a namespace and a claim, and makes other objects anew", async () => {
    const flags = ["Namespace", "PersistentVolumeClaim", "ConfigMap"].map((kind) => `--replace=**:${kind}::**`);
    expect(await succeeds(up(listed, ...flags))).toContain("3 replaced");
    expect(await objects()).toMatchObject({ ...asInstalled(SHOP_DATA), "configmap settings": expect.any(String) });
  });

  test("delete removes what it names, after the chart in it is uninstalled", async () => {
    const consent = ["Namespace/web", "CustomResourceDefinition/gadgets.example.com"];
    await succeeds(up({ manifests: { store: listed.manifests.store }, delete: consent }));
    expect(await objects()).toEqual({ ...asInstalled(SHOP_DATA), "configmap settings": expect.any(String) });
  });

  test("destroy removes the rest, and leaves the data of manifests and charts", async () => {
    await succeeds(up(listed));
    installed = await objects();
    await succeeds(pulumi("destroy", "--yes", "--skip-preview"));
    expect(await objects()).toEqual(asInstalled([...SHOP_DATA, ...CHART_DATA]));
    expect(await lab.kubectl("get", "secrets,widgets,gadgets", "--namespace=web")).toBe("");
  });
});
