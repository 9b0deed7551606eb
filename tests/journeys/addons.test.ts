import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../lab/harness";
import { failedUp, previewed, succeeds } from "./support/cluster";
import { crd, fieldOf, loadPlaceholderImage, object, PLACEHOLDER } from "./support/placeholders";
import { saveManifest, serveChart, serveManifest, workload } from "./support/placeholders";

const VIP = "10.99.0.100";
const timeout = 120;

const SECURE_VALUES = {
  "k3s:network.metallb.peers.router.password": "battery-staple",
  "k3s:addons.charts.flux.values.token": "chart-token",
  "k3s:addons.manifests.seed.objects.data.token": "inline-token",
};

const configMap = (name, namespace, value) => object("v1", "ConfigMap", name, namespace, { data: { value } });
const claim = (name, namespace) =>
  object("v1", "PersistentVolumeClaim", name, namespace, {
    spec: { accessModes: ["ReadWriteOnce"], storageClassName: "", resources: { requests: { storage: "1Mi" } } },
  });
const scaler = (version) =>
  object(`autoscaling/${version}`, "HorizontalPodAutoscaler", "web", "shop", {
    spec: { maxReplicas: 1, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
  });
const shop = (version) => [
  object("example.com/v1", "Widget", "blue", "shop"),
  workload("Deployment", "web", "shop"),
  scaler(version),
  claim("data", "shop"),
  object("v1", "Secret", "login", "shop", { stringData: { password: "correct-horse" } }),
  object("v1", "Namespace", "shop"),
  crd("example.com/v1", "Widget"),
];

const OLM = [
  ...["Subscription", "InstallPlan", "ClusterServiceVersion", "CatalogSource"].map((kind) =>
    crd("operators.coreos.com/v1alpha1", kind),
  ),
  object("v1", "Namespace", "olm"),
  workload("Deployment", "olm-operator", "olm"),
  object("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "packageserver", "olm"),
];

const METALLB = [
  ...["IPAddressPool", "L2Advertisement", "BGPAdvertisement"].map((kind) => crd("metallb.io/v1beta1", kind)),
  crd("metallb.io/v1beta2", "BGPPeer"),
];

journey("addons", { servers: 1 }, (lab) => {
  const field = (what, path) => fieldOf(lab, what, path);
  const uid = (what) => field(what, ".metadata.uid");
  const onServer = (args) => lab.exec("server1", `k3s kubectl ${args}`);
  const edit = (change) => lab.configure((config) => change(config.addons, config));

  // Plays OLM's operator, without which `up` would not end.
  const succeeded = `patch clusterserviceversion packageserver -n olm --type merge -p '{"status":{"phase":"Succeeded"}}'`;
  const upWithOlm = () =>
    Promise.all([lab.up(), eventually(() => onServer(succeeded), { timeout: 400_000, interval: 3000 })]);
  let removed;

  test("a first preview lists the addons", async () => {
    await loadPlaceholderImage(lab, "server1", { coreDns: true });
    const greeting = configMap("greeting", undefined, "{{ .Chart.Version }} {{ .Values.text }}");
    await serveChart(lab, "web", "1.0.0", [
      greeting,
      configMap("old", undefined, "1"),
      claim("uploads"),
      claim("cache"),
    ]);
    await serveChart(lab, "web", "2.0.0", [greeting, claim("uploads")]);
    await serveChart(lab, "flux", "1.0.0", [configMap("flux", undefined, "{{ .Values.text }}")]);
    const repository = await serveChart(lab, "metallb", "0.16.1", METALLB);
    const saved = join(lab.scratch, "saved on windows.yaml");
    await writeFile(
      saved,
      "\uFEFF---\r\n---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: { name: windows }\r\ndata: { value: é }\r\n",
    );
    const pod = object("v1", "Pod", "probe", "default", { spec: workload("Deployment", "probe").spec.template.spec });

    await lab.configure(async (config) => {
      config.version = lab.versions.olderPatch;
      config.nodes.server1.staticPods = { probe: pod };
      config.network = {
        vip: { address: VIP, image: PLACEHOLDER, timeout },
        metallb: {
          repository,
          timeout,
          pools: { near: "10.99.0.200-10.99.0.210", far: { addresses: "198.51.100.0/28", announce: "bgp" } },
          peers: { router: { address: "10.99.0.1", asn: 64500, localAsn: 64501 } },
        },
      };
      config.addons = {
        olm: { files: await saveManifest(lab, "olm.yaml", OLM), timeout },
        manifests: {
          shop: { files: await saveManifest(lab, "shop.yaml", shop("v1")), timeout },
          windows: saved,
          remote: await serveManifest(lab, "remote.yaml", [configMap("remote", undefined, "downloaded")]),
          seed: { objects: configMap("seed", undefined, "first"), mode: "once" },
          handed: { objects: configMap("handed", undefined, "ours") },
        },
        charts: {
          web: { chart: "web", repository, version: "1.0.0", namespace: "web", values: { text: "hello" }, wait: false },
          flux: { chart: "flux", repository, version: "1.0.0", values: { text: "first" }, mode: "once" },
          argo: { chart: "flux", repository, version: "1.0.0", namespace: "argo", values: { text: "first" } },
        },
      };
    });
    for (const [path, value] of Object.entries(SECURE_VALUES)) {
      await succeeds(lab.pulumi("config", "set", "--secret", "--path", path, value));
    }
    const output = await succeeds(lab.pulumi("preview"));
    for (const name of [
      "shop/web",
      "web/web",
      "kube-system/kube-vip",
      "metallb-system/near",
      "olm/olm-operator",
      "k3s:remote",
    ]) {
      expect(output).toContain(name);
    }
  });

  test("up installs them, and waits for OLM's package server", async () => {
    await upWithOlm();

    expect(await lab.kubectl("config", "view")).toContain(`https://${VIP}:6443`);
    expect(await field("deployment web -n shop", ".status.readyReplicas")).toBe("1");
    expect(await field("configmap windows remote seed", ".items[*].data.value")).toBe("é downloaded first");
    expect(await field("configmap greeting -n web", ".data.value")).toBe("1.0.0 hello");
    expect(await field("ipaddresspool near -n metallb-system", ".spec.addresses[0]")).toBe("10.99.0.200-10.99.0.210");
    await eventually(async () => expect(await field("pod probe-server1", ".status.phase")).toBe("Running"));
    const { stdout: state } = await lab.pulumi("stack", "export");
    for (const secret of ["correct-horse", ...Object.values(SECURE_VALUES)]) {
      expect(state).not.toContain(secret);
      expect(state).not.toContain(btoa(secret));
    }
  });

  test("a new k3s version previews no change to an addon", async () => {
    await lab.configure((config) => (config.version = lab.versions.current));
    const changed = await previewed(lab);
    await lab.configure((config) => (config.version = lab.versions.olderPatch));
    expect(changed).toContain("update Install k3s-server1");
    expect(changed.filter((step) => !/^update (Roster|Staging|Install) /.test(step))).toEqual([]);
  });

  test("an upgrade, a renamed key, a new API version and a hand-over delete nothing that they should not", async () => {
    const kept = [
      "deployment web -n shop",
      "hpa web -n shop",
      "configmap handed",
      "pvc cache -n web",
      "configmap flux -n argo",
    ];
    const before = await Promise.all(kept.map(uid));
    await saveManifest(lab, "shop.yaml", shop("v2"));
    await saveManifest(lab, "olm.yaml", [...OLM, configMap("newer", "olm", "")]);
    await edit(({ manifests, charts, olm }) => {
      olm.version = "v0.47.0";
      Object.assign(charts.web, { version: "2.0.0", values: { text: "again" } });
      charts.flux.values.text = "second";
      manifests.seed.objects.data.value = "second";
      charts.argo.mode = "external";
      manifests.handed = { mode: "external" };
      manifests.store = manifests.shop;
      delete manifests.shop;
    });
    expect(await failedUp(lab)).toContain("Make the two changes in separate runs");
    await edit(({ manifests }) => (manifests.shop = { objects: configMap("note", "shop", "moved") }));
    await lab.up();

    expect(before).not.toContain("");
    expect(await Promise.all(kept.map(uid))).toEqual(before);
    expect(await field("configmap greeting -n web", ".data.value")).toBe("2.0.0 again");
    expect(await uid("configmap old -n web")).toBe("");

    expect(await uid("configmap newer -n olm")).not.toBe("");
    expect(await field("configmap seed flux", ".items[*].data.value")).toBe("first first");
  });

  test("what was handed over can be taken back", async () => {
    const before = await uid("configmap flux -n argo");
    await edit(({ manifests, charts }) => {
      manifests.handed = { objects: configMap("handed", undefined, "back") };
      Object.assign(charts.argo, { mode: "managed", takeOver: true, values: { text: "back" } });
    });
    await lab.up();
    expect(await field("configmap handed", ".data.value")).toBe("back");
    expect(await field("configmap flux -n argo", ".data.value")).toBe("back");
    expect(await uid("configmap flux -n argo")).toBe(before);
  });

  test("a chart is not uninstalled while that would delete a claim, even one from a run that failed", async () => {
    await edit(({ charts, manifests }) => {
      charts.late = { ...charts.web, namespace: "late" };
      manifests.broken = { objects: configMap("not_a_name", undefined, ""), dependsOn: "late" };
    });
    expect(await failedUp(lab)).toContain("not_a_name");
    await edit(({ charts, manifests }) => [delete charts.web, delete charts.late, delete manifests.broken]);
    expect(await failedUp(lab)).toMatch(/would delete .*late\/uploads.*PersistentVolumeClaim\/web\/uploads/);
    expect(await uid("configmap greeting -n web")).not.toBe("");
  });

  test("deleting their lines removes addons, and their data only by name", async () => {
    const packages = object("apiregistration.k8s.io/v1", "APIService", "v1.packages.operators.coreos.com", undefined, {
      spec: {
        group: "packages.operators.coreos.com",
        version: "v1",
        groupPriorityMinimum: 2000,
        versionPriority: 15,
        insecureSkipTLSVerify: true,
        service: { namespace: "olm", name: "packageserver" },
      },
    });
    const byHand = [packages, object("operators.coreos.com/v1alpha1", "Subscription", "etcd", "default")];
    await lab.kubectl("create", "-f", await saveManifest(lab, "by-hand.yaml", byHand));
    await edit((addons, { network }) => {
      removed = { olm: addons.olm, store: addons.manifests.store, metallb: network.metallb };
      delete network.metallb;
      for (const name of ["store", "shop", "remote", "seed"]) delete addons.manifests[name];
      delete addons.olm;
      const claims = ["web/uploads", "web/cache", "late/uploads"].map((name) => `PersistentVolumeClaim/${name}`);
      addons.delete = [...claims, "Namespace/olm"];
    });
    await lab.up();

    const gone = [
      "deployment web -n shop",
      "widget blue -n shop",
      "configmap remote",
      "configmap greeting -n web",
      "subscription etcd",
    ];
    gone.push(
      "crd ipaddresspools.metallb.io",
      "secret bgp-router -n metallb-system",
      `apiservice ${packages.metadata.name}`,
    );
    for (const what of gone) expect(await uid(what), what).toBe("");
    for (const what of ["pvc data -n shop", "crd widgets.example.com", "configmap seed", "configmap handed"]) {
      expect(await uid(what), what).not.toBe("");
    }
    await eventually(async () => expect((await uid("namespace olm")) + (await uid("pvc uploads -n web"))).toBe(""));
    await lab.up("--expect-no-changes");
  });

  test("they can come back, over what stayed", async () => {
    const data = await uid("pvc data -n shop");
    await edit((addons, config) => {
      Object.assign(addons, { olm: removed.olm, delete: [] });
      addons.manifests.store = removed.store;
      config.network.metallb = removed.metallb;
      config.dns = {
        mode: "dual",
        second: { image: PLACEHOLDER, timeout },
        nodeLocal: { image: PLACEHOLDER, timeout },
      };
    });
    await upWithOlm();
    expect(await uid("pvc data -n shop")).toBe(data);
    expect(await field("deployment web -n shop", ".status.readyReplicas")).toBe("1");
  });

  test("destroy with every addon on needs no API, and takes the VIP off the machine", async () => {
    expect(await lab.exec("server1", "ip address")).toContain(VIP);
    await lab.exec("server1", "systemctl stop k3s");
    await lab.destroy();
    expect(await lab.exec("server1", "ip address")).not.toContain(VIP);
  });
});
