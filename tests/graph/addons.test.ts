import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { deploy } from "./mocks";

const folder = mkdtempSync(join(tmpdir(), "addons-"));
afterAll(() => rmSync(folder, { recursive: true }));

const object = (apiVersion, kind, name, namespace?, fields = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...fields,
});
const configMap = (name, namespace?) => object("v1", "ConfigMap", name, namespace, { data: { key: "value" } });
const manifests = (entries, more = {}, options = {}) => deploy({ addons: { manifests: entries }, ...more }, options);
const chart = { chart: "web", repository: "https://charts.example.com", version: "1.0.0" };
const inCluster = (graph) => graph.resources.filter(({ type }) => type.startsWith("kubernetes:"));

test("a cluster without addons has no Kubernetes provider, and waits once for Ready nodes", async () => {
  const graph = await deploy();
  expect(graph.resources.filter(({ type }) => type.includes("kubernetes"))).toEqual([]);
  expect(graph.all("Membership")).toHaveLength(1);
});

describe("the Addons component of a cluster", () => {
  const everything = {
    network: { encryption: true, vip: "192.0.2.10" },
    dns: { redirects: { "example.test": "192.0.2.80" } },
    addons: { manifests: { a: { objects: configMap("a") } }, charts: { web: chart } },
  };
  const childrenIn = (graph) => graph.resources.filter(({ options }) => options.parent === graph.one("Addons").urn);

  test("is the parent of every object, and of what applies and checks them", async () => {
    const graph = await deploy(everything);
    expect(graph.one("Addons").options.parent).toBe(graph.one("Cluster").urn);
    expect(childrenIn(graph)).toEqual(expect.arrayContaining(inCluster(graph)));
    const others = childrenIn(graph).filter((child) => !inCluster(graph).includes(child));
    expect(others.map(({ kind }) => kind).sort()).toEqual(
      "AddonRecord AddonRemovals ApiRoute ChartData ClusterDns Condition Custody Encryption kubernetes".split(" "),
    );
  });

  test("gives each child an alias for its place directly under the Cluster", async () => {
    const graph = await deploy(everything);
    for (const { urn, options } of childrenIn(graph)) {
      const parents = options.aliasesList.map(({ spec }) => spec.parenturn);
      expect(parents, urn).toEqual([graph.one("Cluster").urn]);
    }
  });

  test("with protect, a destroy stops at a resource that comes after every object", async () => {
    const graph = await deploy({ ...everything, protect: true });
    const last = graph.one("AddonRemovals");
    expect(last.options.protect).toBe(true);
    expect(inCluster(graph).filter((resource) => !graph.waitsFor(last, resource))).toEqual([]);
    expect(inCluster(graph).filter(({ options }) => options.protect)).toEqual([]);
  });
});

describe("manifests", () => {
  const shop = [
    object("example.com/v1", "Widget", "blue", "shop"),
    object("apps/v1", "Deployment", "web", "shop"),
    configMap("settings", "shop"),
    object("v1", "PersistentVolumeClaim", "data", "shop"),
    object("v1", "Namespace", "shop"),
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", undefined, {
      spec: { group: "example.com", names: { kind: "Widget" } },
    }),
  ];

  test("come after Ready nodes: namespaces and CRDs, then what pods need, then the rest", async () => {
    const graph = await manifests({ shop: { objects: shop } });
    for (const order of [
      ["Membership", "Namespace", "ConfigMap", "Deployment", "AddonRemovals"],
      ["CustomResourceDefinition", "Widget"],
    ]) {
      const resources = order.map((kind) => graph.one(kind));
      expect(resources.slice(1).map((later, index) => graph.waitsFor(later, resources[index]))).not.toContain(false);
    }
  });

  test("wait for a namespace or a CRD of another addon by themselves", async () => {
    const graph = await manifests({ a: { objects: shop.slice(0, 1) }, b: { objects: shop.slice(4) } });
    expect(graph.waitsFor(graph.one("Widget"), graph.one("Namespace"))).toBe(true);
    expect(graph.waitsFor(graph.one("Widget"), graph.one("CustomResourceDefinition"))).toBe(true);
  });

  test("retain what holds data, and need no API on destroy", async () => {
    const graph = await manifests({ shop: { objects: shop } });
    const retained = inCluster(graph).filter(({ options }) => options.retainondelete);
    expect(retained.map(({ kind }) => kind).sort()).toEqual([
      "CustomResourceDefinition",
      "Namespace",
      "PersistentVolumeClaim",
    ]);
    expect(new Set(inCluster(graph).map(({ options }) => options.deletedwith))).toEqual(
      new Set([graph.one("Custody").urn]),
    );
  });

  test("keep their URN through a new key, API version or spelling of the namespace", async () => {
    const urns = async (key, version, namespace) => {
      const objects = [
        object(`autoscaling/${version}`, "HorizontalPodAutoscaler", "web", namespace),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", "reader", namespace && "ignored"),
      ];
      return inCluster(await manifests({ [key]: { objects } })).map(({ urn }) => urn);
    };
    expect(await urns("new", "v2", "default")).toEqual(await urns("old", "v1", undefined));
  });

  test("drop the copy of itself that an exported Secret carries", async () => {
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "hunter2", team: "shop" };
    const graph = await manifests({
      a: { objects: { ...object("v1", "Secret", "a"), metadata: { name: "a", annotations } } },
    });
    expect(graph.one("Secret").inputs.metadata.annotations).toEqual({ team: "shop", "pulumi.com/patchForce": "true" });
  });

  test("keep Secrets secret, and inline objects from a config key with a secure value", async () => {
    const file = join(folder, "secret.yaml");
    writeFileSync(
      file,
      JSON.stringify([object("v1", "Secret", "login", "shop", { stringData: { a: "b" } }), configMap("filed")]),
    );
    const graph = await manifests({ a: { files: file, objects: configMap("inline") } }, {}, { secretArgs: ["addons"] });
    expect(graph.one("Secret").secrets).toEqual(["stringData"]);
    expect(graph.one("Secret").options.additionalsecretoutputsList).toContain("data");
    expect(graph.one("ConfigMap", "inline").secrets).toEqual(["data"]);
    expect(graph.one("ConfigMap", "filed").secrets).toEqual([]);
  });
});

test("dependsOn orders manifests and charts, whatever their order in the file", async () => {
  const graph = await deploy({
    addons: {
      manifests: { last: { objects: configMap("last"), dependsOn: "web" }, first: { objects: configMap("first") } },
      charts: { web: { ...chart, dependsOn: "first", password: "hunter2", username: "ci" } },
    },
  });
  expect(graph.waitsFor(graph.one("Release"), graph.one("ConfigMap", "first"))).toBe(true);
  expect(graph.waitsFor(graph.one("ConfigMap", "last"), graph.one("Release"))).toBe(true);
  expect(graph.waitsFor(graph.one("Release"), graph.one("AddonRecord"))).toBe(true);
  expect(graph.one("Release").secrets).toEqual(["repositoryOpts.password"]);
});

describe("without a CNI of ours", () => {
  const none = { network: { cni: "none" } };

  test("the user's addons come before the wait for Ready nodes", async () => {
    const graph = await manifests({ cni: { objects: configMap("cni") } }, none);
    expect(graph.waitsFor(graph.one("Membership"), graph.one("ConfigMap"))).toBe(true);
  });

  const external = { network: { cni: "cilium", cilium: { mode: "external" } } };

  test.each([none, external])("or with %j only the one that is marked, and what it needs", async (network) => {
    const entries = {
      cni: { objects: configMap("cni"), providesCni: true, dependsOn: "base" },
      base: { objects: configMap("base") },
      app: { objects: configMap("app") },
    };
    const graph = await manifests(entries, network);
    expect(graph.waitsFor(graph.one("Membership"), graph.one("ConfigMap", "base"))).toBe(true);
    expect(graph.waitsFor(graph.one("ConfigMap", "app"), graph.one("Membership"))).toBe(true);
  });
});

describe("modes", () => {
  const inMode = (mode, more = {}) => manifests({ a: { objects: configMap("a"), mode } }, more);

  test("once is the same resource, never updated or deleted", async () => {
    const [managed, once] = [(await inMode("managed")).one("ConfigMap"), (await inMode("once")).one("ConfigMap")];
    expect(once.urn).toBe(managed.urn);
    expect(once.options).toMatchObject({ retainondelete: true, ignorechangesList: ["*"] });
  });

  test("external replaces the resource that the objects are deleted with, and removal does not", async () => {
    const owner = (await inMode("managed")).one("Custody").urn;
    expect((await inMode("external")).one("Custody").urn).not.toBe(owner);
    expect((await deploy()).one("Custody").urn).toBe(owner);
  });

  test("an adopted cluster gets its flags and nothing else, until a mode is named", async () => {
    const adopted = { adopt: true, network: { cni: "cilium", metallb: true, vip: "192.0.2.10" } };
    const graph = await inMode(undefined, adopted);
    expect(inCluster(graph)).toEqual([]);
    expect(graph.one("Install").inputs.config).toMatchObject({
      "flannel-backend": "none",
      disable: ["servicelb"],
      "tls-san": ["192.0.2.10"],
    });
    expect(inCluster(await inMode("managed", adopted))).toHaveLength(1);
  });
});

test("a static pod is a file on its node alone, which restarts nothing", async () => {
  const nodes = {
    cp1: { host: "192.0.2.11", role: "server" },
    w1: { host: "192.0.2.21", role: "agent", staticPods: { probe: object("v1", "Pod", "probe", "no") } },
  };
  const graph = await deploy({ nodes });
  const path = "/var/lib/rancher/k3s/agent/pod-manifests/probe.yaml";
  expect(graph.one("Install", "w1").inputs.files[path]).toEqual({
    content: expect.stringContaining('namespace: "no"'),
    restarts: false,
  });
  expect(graph.one("Install", "cp1").inputs.files?.[path]).toBeUndefined();
});

test("k3s's own components can be switched off, and Traefik given values", async () => {
  const addons = {
    servicelb: false,
    localStorage: false,
    metricsServer: "false",
    traefik: { values: { a: { b: 1 } } },
  };
  const graph = await deploy({ addons });
  expect(graph.one("Install").inputs.config.disable).toEqual(["servicelb", "local-storage", "metrics-server"]);
  expect(graph.one("HelmChartConfig").inputs.spec.valuesContent).toBe("a:\n  b: 1\n");
  expect((await deploy({ addons: { traefik: false } })).one("Install").inputs.config.disable).toEqual(["traefik"]);
});
