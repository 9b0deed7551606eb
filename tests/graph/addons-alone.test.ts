import { accessSync, constants, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { Addons } from "../../components";
import { run } from "./mocks";

function kubeconfigOf({ server = "https://192.0.2.11:6443", ca = "Y2E=", token = "main-token" } = {}) {
  return JSON.stringify({
    "current-context": "main",
    clusters: [
      { name: "main", cluster: { server, "certificate-authority-data": ca } },
      { name: "other", cluster: { server: "https://192.0.2.99" } },
    ],
    users: [
      { name: "main", user: { token } },
      { name: "other", user: { token: "other-token" } },
    ],
    contexts: ["main", "other"].map((name) => ({ name, context: { cluster: name, user: name } })),
  });
}

const kubeconfig = kubeconfigOf();
const object = (kind, name, namespace?) => ({ apiVersion: "v1", kind, metadata: { name, namespace } });
const settings = { objects: object("ConfigMap", "settings", "shop") };
const chart = { chart: "web", repository: "https://charts.example.com", version: "1.0.0", namespace: "shop" };
const shop = {
  manifests: {
    last: { ...settings, dependsOn: "web" },
    first: { objects: [object("PersistentVolumeClaim", "data", "shop"), object("Namespace", "shop")] },
  },
  charts: { web: { ...chart, dependsOn: "first" } },
};

const alone = (args) => run(() => new Addons("apps", { kubeconfig, ...args }));
const inCluster = (graph) => graph.resources.filter(({ type }) => type.startsWith("kubernetes:"));
const providerOf = async (args) => (await alone(args)).one("kubernetes");

test("it applies manifests and charts in order, as its children, with nothing that needs SSH", async () => {
  const graph = await alone(shop);
  const order = ["kubernetes", "AddonDeletions", "Namespace", "PersistentVolumeClaim", "Release", "ConfigMap"];
  const resources = order.map((kind) => graph.one(kind));
  expect(resources.slice(1).map((later, index) => graph.waitsFor(later, resources[index]))).not.toContain(false);
  const children = graph.resources.filter(({ options }) => options.parent === graph.one("Addons").urn);
  expect(children.map(({ kind }) => kind)).toEqual(order);
  expect(inCluster(graph).filter(({ options }) => !options.provider.startsWith(resources[0].urn))).toEqual([]);
});

test("a destroy deletes every object but those that hold data", async () => {
  const graph = await alone(shop);
  const retained = inCluster(graph).filter(({ options }) => options.retainondelete || options.deletedwith);
  expect(retained.map(({ kind }) => kind)).toEqual(["Namespace", "PersistentVolumeClaim"]);

  const { postrender } = graph.one("Release").inputs;
  expect(postrender).toBe("./components/addons/helm-post-renderer.sh");
  accessSync(postrender, constants.X_OK);
});

test("a release that is being taken over is not uninstalled, since its data is not marked yet", async () => {
  const graph = await alone({ charts: { web: { ...chart, takeOver: true } } });
  expect(graph.one("Release").options).toMatchObject({ importid: "shop/web", retainondelete: true });
});

test("only a new entry in delete, and not a new order, starts a deletion", async () => {
  const urnFor = async (names) => (await alone({ delete: names })).one("AddonDeletions").urn;
  const both = await urnFor(["Namespace/a", "Namespace/b"]);
  expect(await urnFor(["Namespace/b", "Namespace/a"])).toBe(both);
  expect(await urnFor(["Namespace/a"])).not.toBe(both);
});

describe("the kubeconfig", () => {
  test("is secret wherever it goes, and holds only the chosen context", async () => {
    const graph = await alone({ ...shop, context: "other" });
    const holders = graph.resources.filter(({ inputs }) => JSON.stringify(inputs).includes("other-token"));
    expect(holders.map(({ secrets }) => secrets)).toEqual([["kubeconfig"], ["__kubeconfig"]]);
    const stored = graph.one("kubernetes").inputs.kubeconfig;
    expect(parse(stored)["current-context"]).toBe("other");
    expect(stored).not.toContain("main-token");
  });

  test("can be an Output or a path", async () => {
    const folder = mkdtempSync(join(tmpdir(), "kubeconfig-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "config"), kubeconfig);
    const { inputs } = await providerOf({});
    expect((await providerOf({ kubeconfig: join(folder, "config") })).inputs).toEqual(inputs);
    expect((await providerOf({ kubeconfig: pulumi.secret(kubeconfig) })).inputs).toEqual(inputs);
  });

  test("names the same cluster as long as its CA is the same", async () => {
    const identifier = async (change) =>
      (await providerOf({ kubeconfig: kubeconfigOf(change) })).inputs.clusterIdentifier;
    const first = await identifier({});
    expect(await identifier({ server: "https://192.0.2.12:6443", token: "renewed" })).toBe(first);
    expect(await identifier({ ca: "bmV3" })).not.toBe(first);
  });
});

describe("bad arguments", () => {
  function mistakesIn(args) {
    try {
      new Addons("apps", args);
    } catch (error) {
      return error.message.split("\n  ").slice(1);
    }
  }

  test.each([
    [{ kubeconfig: undefined }, "apps:kubeconfig: is required"],
    [{ kubeconfig: "" }, "apps:kubeconfig: is required"],
    [{ kubeconfig: "absent/config" }, "apps:kubeconfig: must be the text of a kubeconfig"],
    [
      { kubeconfig: "token: [hunter2" },
      /^apps:kubeconfig: must be the text of a kubeconfig, or the path of a readable one$/,
    ],
    [{ context: "othre" }, 'apps:context: the kubeconfig has no context "othre"; did you mean "other"?'],
    [{ manifest: {} }, 'apps:manifest: unknown key; did you mean "manifests"?'],
    [{ olm: true }, /^apps:olm: .*only in the addons of a Cluster/],
    [{ manifests: { a: "absent.yaml" } }, /^apps:manifests.a: .*absent.yaml does not exist/],
    [{ manifests: { a: { ...settings, dependsOn: "metallb" } } }, "apps:manifests.a.dependsOn: there is no addon"],
    [{ manifests: { a: { ...settings, dependsOn: "a" } } }, "apps:manifests.a.dependsOn: makes a cycle"],
    [{ manifests: { a: { ...settings, mode: "external" } } }, "apps:manifests.a.mode: external needs a Cluster"],
    [{ charts: { a: { ...chart, providesCni: true } } }, "apps:charts.a.providesCni: remove it"],
    [{ charts: { a: chart }, delete: "Namespace/shop" }, "apps:delete: Namespace/shop is still needed"],
    [{ delete: "Namespace/default" }, "apps:delete: Namespace/default belongs to Kubernetes"],
  ])("%j is reported by path", (args, message) => {
    const matching = typeof message === "string" ? expect.stringContaining(message) : expect.stringMatching(message);
    expect(mistakesIn({ kubeconfig, ...args })).toEqual([matching]);
  });

  test("are reported together", () => {
    const mistakes = mistakesIn({ manifests: { a: {} }, charts: { b: { ...chart, version: undefined } } });
    expect(mistakes.map((line) => line.split(": ")[0])).toEqual([
      "apps:kubeconfig",
      "apps:manifests.a",
      "apps:charts.b.version",
    ]);
    expect(mistakesIn(undefined)).toEqual(["apps:kubeconfig: is required"]);
  });
});
