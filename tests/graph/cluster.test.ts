import * as pulumi from "@pulumi/pulumi";
import { describe, expect, test } from "vitest";
import { Cluster, K3sServer } from "../../components";
import { deploy, run } from "./mocks";

const nodes = {
  cp1: { host: "192.0.2.11", role: "server" },
  cp2: { host: "192.0.2.12", role: "server" },
  cp3: { host: "192.0.2.13", role: "server" },
  w1: { host: "192.0.2.21", role: "agent" },
  w2: { host: "192.0.2.22", role: "agent" },
};

describe("the resource graph", () => {
  test("runs from the identity to the membership gate", async () => {
    const graph = await deploy({ nodes });
    const order = [
      graph.one("Identity"),
      graph.one("Roster"),
      graph.one("Claim", "w2"),
      graph.one("Staging"),
      graph.one("Founding"),
      graph.one("Install", "cp3"),
      graph.one("Install", "w1"),
      graph.one("Credentials"),
      graph.one("Membership"),
    ];
    expect(order.slice(1).filter((later, index) => !graph.waitsFor(later, order[index]))).toEqual([]);
  });

  test("tells apart the context of two clusters whose nodes have the same names", async () => {
    const graph = await run(() => {
      const version = "v1.34.3+k3s1";
      new Cluster("one", { version, nodes: { cp: nodes.cp1 } });
      new Cluster("two", { version, nodes: { cp: nodes.cp2 } });
    });
    const withContext = graph.resources.filter(({ inputs }) =>
      Object.keys(inputs).some((key) => /^__(?!provider)/.test(key)),
    );
    expect(withContext.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["Staging", "Membership"]));
    expect(new Set(withContext.map(({ inputs }) => inputs.__resource)).size).toBe(withContext.length);
  });

  test("lets agents join together", async () => {
    const graph = await deploy({ nodes });
    expect(graph.waitsFor(graph.one("Install", "w2"), graph.one("Install", "w1"))).toBe(false);
  });

  test("gives a default node at most six resources", async () => {
    const graph = await deploy({ nodes });
    const own = graph.resources.filter(({ name, options }) => options.custom && name.endsWith("-w1"));
    expect(own.map(({ kind }) => kind)).toContain("Install");
    expect(own.length).toBeLessThanOrEqual(6);
  });

  test("changes no input of a running node when others are added", async () => {
    const stored = async (listed) => {
      const ofAgent = (await deploy({ nodes: listed })).resources.filter(({ name }) => name.endsWith("-w1"));
      const kept = (inputs) => Object.entries(inputs).filter(([key]) => !key.startsWith("__"));
      return Object.fromEntries(ofAgent.map(({ urn, inputs }) => [urn, kept(inputs)]));
    };
    expect(await stored(nodes)).toEqual(await stored({ cp2: nodes.cp2, w1: nodes.w1 }));
  });

  test("marks credentials, secret flags and flags from a secure config key as secrets", async () => {
    const args = {
      nodes,
      token: "given-token",
      ssh: { privateKey: "key text", password: "for ssh", sudoPassword: "password" },
      serverConfig: { "agent-token": "second-token", "disable-helm-controller": true },
      agentConfig: { "kubelet-arg": ["credential=hidden"] },
    };
    const graph = await deploy(args, { secretArgs: ["agentConfig"] });
    const always = ["node.ssh.privateKey", "node.ssh.password", "node.ssh.sudoPassword", "token"];
    expect(graph.one("Install", "cp1").secrets).toEqual(expect.arrayContaining([...always, "config.agent-token"]));
    expect(graph.one("Install", "cp1").secrets).not.toContain("config.disable-helm-controller");
    expect(graph.one("Install", "w1").secrets).toEqual(expect.arrayContaining([...always, "config.kubelet-arg"]));
    expect(graph.one("Cluster").inputs).toEqual({});
  });

  test("keeps secret what a node inherits from a group that holds a secret", async () => {
    const files = [{ path: "/etc/a", content: "a", mode: "0600" }];
    const groups = { agent: { config: { "kubelet-arg": "a=b" }, prep: { files } } };
    const graph = await deploy({ nodes, groups, agentConfig: { debug: true } }, { secretArgs: ["groups"] });
    expect(graph.one("Install", "w1").secrets).toContain("config.kubelet-arg");
    expect(graph.one("Install", "w1").secrets).not.toContain("config.debug");
    expect(graph.one("System", "w1").secrets).toContain("files./etc/a.sha256");
  });

  test("protects, on request, the resources that are deleted before any node", async () => {
    const graph = await deploy({ protect: true });
    for (const type of ["Membership", "Staging"]) expect(graph.one(type).options.protect, type).toBe(true);
    expect((await deploy()).one("Membership").options.protect).toBeFalsy();
  });
});

describe("as a library", () => {
  const version = "v1.34.3+k3s1";

  test("cluster.provider deploys a user's resources once the nodes are Ready", async () => {
    const graph = await run(() => {
      const { provider } = new Cluster("mine", { version, nodes, apiTunnel: false });
      new pulumi.CustomResource("kubernetes:core/v1:ConfigMap", "own", {}, { provider });
    });
    expect(graph.waitsFor(graph.one("ConfigMap"), graph.one("Membership"))).toBe(true);
    expect(graph.one("kubernetes").inputs).toMatchObject({
      clusterIdentifier: "cluster-id",
      kubeconfig: expect.stringContaining("https://192.0.2.11:6443"),
    });
  });

  test("a server alone founds a cluster unless it is given one to join", async () => {
    const alone = (more) => run(() => new K3sServer("cp", { version, host: "192.0.2.11", ...more }));
    expect((await alone({})).all("Founding")).toHaveLength(1);
    expect((await alone({ server: "https://192.0.2.1:6443", token: "theirs" })).all("Founding")).toEqual([]);
    await expect(alone({ server: "https://192.0.2.1:6443" })).rejects.toThrow("token: is required");
  });
});
