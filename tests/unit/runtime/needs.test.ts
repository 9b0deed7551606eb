import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { runtimeNeeds } from "../../../config/needs/runtime";
import { parseCluster } from "../../../config/parse";
import { agent, minimal, mistakesIn, server } from "../config/mistakes";

const PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
const folder = mkdtempSync(join(tmpdir(), "needs-"));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

function needsOf(config, name = "cp1") {
  const cluster = parseCluster({ ...minimal, nodes: { cp1: server, w1: agent }, ...config });
  return runtimeNeeds(
    cluster,
    cluster.nodes.find((node) => node.name === name),
  );
}

test("a default node needs nothing", () => {
  expect(Object.values(needsOf({})).flatMap((part) => Object.keys(part))).toEqual([]);
});

test.each([
  ["Docker", { docker: true }],
  [
    { type: "docker", socket: "/srv/d.sock" },
    { docker: true, "container-runtime-endpoint": "unix:///srv/d.sock" },
  ],
  ["CRI-O", { "container-runtime-endpoint": "unix:///run/crio/crio.sock" }],
  ["containerd", { "container-runtime-endpoint": "unix:///run/containerd/containerd.sock" }],
  ["unix:///run/other.sock", { "container-runtime-endpoint": "unix:///run/other.sock" }],
])("runtime: %j", (runtime, flags) => {
  expect(needsOf({ runtime }).flags).toEqual(flags);
});

test("a node's reservations are merged over the cluster's", () => {
  const reserved = { system: { cpu: 0.5, memory: "512Mi" }, kube: { pid: 1000 } };
  const nodes = { cp1: { ...server, reserved: { system: { memory: "1Gi", ephemeralStorage: "8Gi" } } } };
  expect(needsOf({ reserved, nodes }).flags["kubelet-arg"]).toEqual([
    "system-reserved=cpu=0.5,memory=1Gi,ephemeral-storage=8Gi",
    "kube-reserved=pid=1000",
  ]);
});

describe("registries", () => {
  const fileOf = (registries) => needsOf({ registries }).files["/etc/rancher/k3s/registries.yaml"];

  test("a CA from the operator's machine is sent along", () => {
    const tls = { ca: saved("ca.pem", `\uFEFF${PEM.replaceAll("\n", "\r\n")}`) };
    const registries = { mirrors: { "docker.io": "https://m:5000" }, configs: { "m:5000": { tls } } };
    const written = parse(fileOf(registries).content);
    expect(written.mirrors).toEqual({ "docker.io": { endpoint: ["https://m:5000"] } });
    expect(needsOf({ registries }).files[written.configs["m:5000"].tls.ca_file].content).toBe(PEM);
  });

  test("any password arrives as it is, in a secret file", () => {
    const tricky = fc.constantFrom("no", "0123", "1e3", "~", "a: b", "2001-01-01", "x\ny");
    const property = fc.property(fc.oneof(tricky, fc.string({ minLength: 1 })), (password) => {
      const { content, secret } = fileOf({ configs: { "*": { auth: { username: "u", password } } } });
      return secret && parse(content, { version: "1.1" }).configs["*"].auth.password === password;
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });
});

describe("proxy", () => {
  const proxy = { http: "proxy.example.com:3128", noProxy: ".example.com, 203.0.113.0/24" };
  const noProxyWith = (...hosts) => {
    const agents = hosts.map((host, index) => [`w${index}`, { host, role: "agent" }]);
    return needsOf({ proxy, nodes: { cp1: server, ...Object.fromEntries(agents) } }).env.NO_PROXY;
  };

  test("is bypassed for the cluster's ranges and domain, and for every node", () => {
    expect(needsOf({ proxy }).env.HTTPS_PROXY).toBe("http://proxy.example.com:3128");
    expect(noProxyWith("ops@[2001:db8::1]:2222", "pi").split(",")).toEqual(
      expect.arrayContaining([
        "10.42.0.0/16",
        "10.43.0.0/16",
        ".svc",
        ".cluster.local",
        "192.0.2.11",
        "2001:db8::1",
        "pi",
      ]),
    );
  });

  test("does not change when a node is added that is private or already excepted", () => {
    expect(noProxyWith("192.168.1.9", "203.0.113.9", "w.example.com", "fd00::9")).toBe(noProxyWith());
  });

  test("can be kept to containerd", () => {
    expect(Object.keys(needsOf({ proxy: { https: proxy.http, containerdOnly: true } }).env)).toEqual([
      "CONTAINERD_HTTPS_PROXY",
      "CONTAINERD_NO_PROXY",
    ]);
  });
});

describe("the API server", () => {
  const oidc = { issuerUrl: "https://id.example.com", clientId: 12345, usernamePrefix: "-", ca: PEM };
  const config = { oidc, audit: "true", secretsEncryption: true, dataDir: "/srv/k3s" };
  const policyOf = (audit) => parse(needsOf({ audit }).files["/etc/rancher/k3s/audit-policy.yaml"].content);

  test("gets its arguments and files, and agents none of them", () => {
    const { flags, files } = needsOf(config);
    expect(flags["secrets-encryption"]).toBe(true);
    expect(flags["kube-apiserver-arg"]).toEqual(
      expect.arrayContaining([
        "oidc-issuer-url=https://id.example.com",
        "oidc-client-id=12345",
        "oidc-username-prefix=-",
        "audit-log-path=/srv/k3s/server/logs/audit.log",
        ...Object.keys(files).map((path) => expect.stringMatching(`-file=${path}$`)),
      ]),
    );
    expect(needsOf(config, "w1")).toEqual(needsOf({}, "w1"));
  });

  test("audits Secrets without their bodies, before any rule that logs bodies", () => {
    expect(policyOf(true).rules[0]).toMatchObject({
      level: "Metadata",
      resources: expect.arrayContaining([{ group: "", resources: expect.arrayContaining(["secrets"]) }]),
    });
  });

  test("takes the user's audit policy from a file", () => {
    const policy = saved("policy.yaml", "\uFEFFrules:\r\n- level: None\r\n");
    expect(policyOf({ policy })).toEqual({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "None" }] });
  });
});

test.each([
  [{ runtime: "podman" }, "k3s:runtime.type: must be one of"],
  [{ runtime: "cri" }, "k3s:runtime.socket: is required"],
  [{ runtime: { cgroupDriver: "systemd" } }, "only for an external runtime"],
  [{ runtime: "docker", serverConfig: { "embedded-registry": true } }, "needs the embedded containerd"],
  [{ runtime: "docker", registries: { mirrors: { "docker.io": "m" } } }, "k3s:registries: applies only to"],
  [{ registries: { mirrors: { "https://docker.io": "m" } } }, "without https://"],
  [{ registries: { configs: { m: { auth: { username: "u" } } } } }, "both username and password"],
  [{ registries: { configs: { m: { tls: { ca: "missing.pem" } } } } }, "readable file (ENOENT)"],
  [{ registries: { configs: { m: { tls: { ca: PEM.replaceAll("\n", " ") } } } } }, "is not PEM"],
  [{ proxy: { noProxy: "a" } }, "has no proxy URL"],
  [{ proxy: { http: "ftp://p" } }, "must be a URL"],
  [{ reserved: { system: { memory: "512m" } } }, "a size such as 512Mi"],
  [{ reserved: { cpu: 1 } }, "under system or kube"],
  [{ oidc: { issuerUrl: "http://id", clientId: "c" } }, "must be an https URL"],
  [{ audit: { policy: "missing.yaml" } }, "k3s:audit.policy: cannot be read"],
  [{ audit: { policy: { rules: [{ level: "All" }] } } }, "k3s:audit.policy.rules"],
  [{ secretsEncryption: true, serverConfig: { "secrets-encryption": false } }, "contradicts"],
  [{ hooks: { preInstall: "true" } }, "unknown key"],
])("%j is a mistake", (config, words) => {
  expect(mistakesIn({ ...minimal, ...config })).toEqual([expect.stringContaining(words)]);
});
