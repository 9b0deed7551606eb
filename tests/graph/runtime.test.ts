import * as pulumi from "@pulumi/pulumi";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { deploy } from "./mocks";

const nodes = { cp1: { host: "192.0.2.11", role: "server" }, w1: { host: "192.0.2.21", role: "agent" } };
const OURS = ["Runtime", "CniPlugins", "UserKubeconfig", "Command"];
const extras = (graph) => OURS.flatMap((kind) => graph.all(kind).map(({ name }) => `${kind} ${name}`)).sort();

test("registries, a proxy, reservations and audit add no resource, and keep their secrets", async () => {
  const password = pulumi.output("from-elsewhere");
  const graph = await deploy({
    nodes: { ...nodes, w2: { host: pulumi.output("198.51.100.2"), role: "agent" } },
    registries: { configs: { "m:5000": { auth: { username: "u", password } } } },
    proxy: { http: "http://u:p@proxy:3128" },
    reserved: { system: { cpu: 1 } },
    audit: true,
  });
  expect(extras(graph)).toEqual([]);
  const { inputs, secrets } = graph.one("Install", "w1");
  expect(inputs.files["/etc/rancher/k3s/registries.yaml"].content).toContain("password: from-elsewhere");
  expect(inputs.env.NO_PROXY).toContain("198.51.100.2");
  expect(secrets).toEqual(expect.arrayContaining(["env.HTTP_PROXY", "files./etc/rancher/k3s/registries.yaml.content"]));
});

test("one node's external runtime comes after its plugins and before its k3s, which follows its driver", async () => {
  const outputs = (kind) => (kind === "Runtime" ? { driver: "systemd" } : undefined);
  const graph = await deploy({ nodes: { ...nodes, w1: { ...nodes.w1, runtime: "crio" } } }, { outputs });
  expect(extras(graph)).toEqual(["CniPlugins k3s-w1", "Runtime k3s-w1"]);
  const [runtime, install] = [graph.one("Runtime"), graph.one("Install", "w1")];
  expect(runtime.inputs).toMatchObject({ type: "crio", service: "crio.service" });
  expect(graph.waitsFor(runtime, graph.one("CniPlugins"))).toBe(true);
  expect(graph.waitsFor(install, runtime)).toBe(true);
  expect(install.inputs.restartOn.cgroupDriver).toBe("systemd");
});

test("without flannel every node gets the CNI plugins, from the folder that k3s comes from", async () => {
  const config = { nodes, network: { cni: "none" }, artifacts: { folder: "airgap" } };
  const graph = await deploy(config);
  expect(extras(graph)).toEqual(["CniPlugins k3s-cp1", "CniPlugins k3s-w1"]);
  expect(graph.one("CniPlugins", "w1").inputs.__source).toEqual({ folder: "airgap" });
  expect(extras(await deploy({ ...config, cniPlugins: { enabled: false } }))).toEqual([]);
});

test("the user's kubeconfig is for servers", async () => {
  expect(extras(await deploy({ nodes, userKubeconfig: true }))).toEqual(["UserKubeconfig k3s-cp1"]);
});

describe("hooks", () => {
  const hooks = { beforeInstall: ["one", "two"], afterInstall: "a\r\nb", beforeRemoval: "bye" };

  test("surround the install", async () => {
    const graph = await deploy({ hooks });
    const [install, removal] = [graph.one("Install"), graph.one("Command", "beforeRemoval")];
    expect(graph.waitsFor(install, graph.one("Command", "beforeInstall"))).toBe(true);
    expect(graph.waitsFor(graph.one("Command", "afterInstall"), install)).toBe(true);
    expect(graph.waitsFor(removal, install)).toBe(true);
    expect([removal.inputs.create, removal.inputs.delete]).toEqual([undefined, "beforeRemoval"]);
    expect(install.inputs.files["/etc/rancher/k3s/before-removal.sh"]).toEqual({ content: "bye", restarts: false });
  });

  test("get the node's login and remembered host key, as a secret", async () => {
    const graph = await deploy({ hooks, ssh: { user: "ops", proxyJump: "bastion", sudoPassword: "password" } });
    const { inputs, secrets, options } = graph.one("Command", "beforeInstall");
    expect(JSON.parse(inputs.stdin)).toMatchObject({
      script: "one\ntwo",
      node: { ssh: { user: "ops", proxyJump: "bastion", sudoPassword: "password", hostKey: "ssh-ed25519 AAAA" } },
    });
    expect(secrets).toEqual(["stdin"]);
    expect(options.additionalsecretoutputsList).toContain("stdout");
    expect(JSON.parse(graph.one("Command", "afterInstall").inputs.stdin).script).toBe("a\nb");
  });
});

describe("the Kubernetes provider", () => {
  const objects = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "note", namespace: "default" } }];
  const config = { ssh: { proxyJump: "bastion" }, addons: { manifests: { note: { objects } } } };
  const kubeconfigOf = async (more) =>
    parse((await deploy({ ...config, ...more })).one("kubernetes").inputs.kubeconfig);

  test("opens its own tunnel behind a jump host, with nothing of this machine in its kubeconfig", async () => {
    const kubeconfig = await kubeconfigOf({});
    expect(kubeconfig.clusters[0].cluster.server).toMatch(/^https:\/\/127\.0\.0\.1:2\d{4}$/);
    expect(JSON.parse(kubeconfig.users[0].user.exec.env[0].value).through.ssh.proxyJump).toBe("bastion");
    expect(JSON.stringify(kubeconfig)).not.toContain(process.cwd());
  });

  test.each([
    ["0.0.0.0", "localhost:6443"],
    ["192.0.2.11", "192.0.2.11:6443"],
  ])("ends its tunnel where a server with bind-address %s listens", async (address, api) => {
    const { users } = await kubeconfigOf({ serverConfig: { "bind-address": address } });
    expect(JSON.parse(users[0].user.exec.env[0].value).api).toBe(api);
  });

  test("goes straight to the API when apiTunnel is off", async () => {
    expect((await kubeconfigOf({ apiTunnel: false })).clusters[0].cluster.server).toBe("https://192.0.2.11:6443");
  });
});
