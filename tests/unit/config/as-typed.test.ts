import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { localPath } from "../../../config/local-path";
import { parseCluster, withNodesFile } from "../../../config/parse";
import { fromStackConfig } from "../../../config/stack";
import { minimal, mistakesIn, server } from "./mistakes";

const folder = mkdtempSync(join(tmpdir(), "k3s-config-"));
afterAll(() => rmSync(folder, { recursive: true }));
function saved(content) {
  writeFileSync(join(folder, "file.yaml"), content);
  return join(folder, "file.yaml");
}

const cp1 = (more) => ({ nodes: { cp1: { ...server, ...more } } });
const withRole = (role) => ({ nodes: { cp1: server, w1: { host: "w1", role } } });

// prettier-ignore
test.each([
  [{ version: "1.34.3" }, {}],
  [{ version: "v1.34.3" }, {}],
  [{ version: " V1.34.3-K3S1 " }, {}],
  [{ ssh: { port: "2222" } }, { ssh: { port: 2222 } }],
  [{ protect: "yes" }, { protect: true }],
  [{ protect: "true" }, { protect: true }],
  [{ protect: "Off" }, {}],
  [{ ssh: "", network: null, serverConfig: "", datastore: "", token: "", upgrade: { drain: null } }, {}],
  [{ serverConfig: { debug: null } }, {}],
  [cp1({ labels: null, taints: null, ssh: null }), {}],
  [cp1({ role: "Server" }), {}],
  [cp1({ role: "master" }), {}],
  [cp1({ role: "control-plane" }), {}],
  [withRole("worker"), withRole("agent")],
  [cp1({ host: "ops@192.0.2.11:2222" }), cp1({ ssh: { user: "ops", port: 2222 } })],
  [cp1({ host: "ssh://ops@[2001:db8::1]:2222" }), cp1({ host: "2001:db8::1", ssh: { user: "ops", port: 2222 } })],
  [cp1({ taints: { key: "a", value: true, effect: "NoSchedule" } }), cp1({ taints: ["a=true:NoSchedule"] })],
  [cp1({ labels: { rack: 7, ssd: true, spare: null } }), cp1({ labels: { rack: "7", ssd: "true", spare: "" } })],
  [cp1({ labels: { example: { "com/tier": "db" } } }), cp1({ labels: { "example.com/tier": "db" } })],
  [{ serverConfig: { disable: "traefik" } }, { serverConfig: { disable: ["traefik"] } }],
  [{ serverConfig: { disable: '["traefik","servicelb"]' } }, { serverConfig: { disable: ["traefik", "servicelb"] } }],
])("%j means %j", (typed, clean) => {
  const meaningOf = (more) => {
    const { nodes, ...cluster } = parseCluster({ ...minimal, ...more });
    return { ...cluster, nodes: nodes.map(({ layers, ...merged }) => merged) };
  };
  expect(meaningOf(typed)).toEqual(meaningOf(clean));
});

test("~ is the home directory", () => {
  expect(localPath("~/.ssh/id")).toBe(join(homedir(), ".ssh/id"));
  expect(localPath("~backup")).toBe(join(process.cwd(), "~backup"));
});

describe("what Pulumi hands over", () => {
  // The second column is what the Pulumi CLI gave a program for the first.
  test.each([
    ["0644", "420"],
    ["007", "7"],
    ["089", "89"],
    ["1.30", "1.3"],
    ["1.0", "1"],
    ["12e3", "12000"],
    ["0x1F", "31"],
    ["18446744073692774399", "18446744073692774000"],
    ["99999999999999999999999", "1e+23"],
  ])("an unquoted %s is refused with the cause", (typed, handed) => {
    const file = saved(`config:\n  k3s:token: ${typed}\n  k3s:nodes: { a: { labels: { x: ${typed} } } }\n`);
    const nodes = `{"a":{"host":"a","role":"server","labels":{"x":${handed}}}}`;
    const args = fromStackConfig({ "k3s:version": "1.34.3", "k3s:token": handed, "k3s:nodes": nodes }, { file });
    expect(mistakesIn(args)).toEqual([
      expect.stringMatching(/^k3s:token: YAML reads this as a number/),
      expect.stringMatching(/^k3s:nodes.a.labels.x: YAML reads this as a number/),
    ]);
  });

  test("a version that YAML read as 1.3 is told that it lacks the patch number", () => {
    const args = fromStackConfig({ "k3s:version": "1.3" }, { file: saved("config:\n  k3s:version: 1.30\n") });
    expect(mistakesIn({ ...minimal, ...args })).toEqual([expect.stringMatching(/^k3s:version: has no patch number/)]);
  });

  test("a value from elsewhere, and a number in a Kubernetes object, are left alone", () => {
    const file = saved("config:\n  k3s:token: 0123\n  k3s:addons: { objects: { mode: 0644 }, port: 22 }\n");
    const config = { "k3s:token": "456", "k3s:addons": '{"objects":{"mode":420},"port":22}' };
    expect(fromStackConfig(config, { file })).toEqual({ token: "456", addons: { objects: { mode: 420 }, port: 22 } });
  });

  test("without the file, a rounded number is not passed off as exact", () => {
    const { prep } = fromStackConfig({ "k3s:prep": "[9223372036854775807,18446744073692774000]" });
    expect(prep).toEqual(["9223372036854775807", expect.any(Number)]);
  });

  test("a token that looks like JSON stays text", () => {
    expect(fromStackConfig({ "k3s:token": "[1]", "aws:region": "x" })).toEqual({ token: "[1]" });
  });
});

describe("the nodes file", () => {
  const clean = "01: &a\n  role: server\n  labels: { rack: 007 }\nb:\n  <<: *a\n";
  const node = { role: "server", labels: { rack: "007" } };

  test.each([clean, `\ufeff${clean}`, clean.replaceAll("\n", "\r\n"), `---\n# nodes\n\n${clean}`])("%j", (content) => {
    expect(withNodesFile({ nodesFile: saved(content) }).nodes).toEqual({ "01": node, b: node });
  });

  test.each([
    ["a: {}\nb: {}\na: {}\n", "line 3 repeats the key a"],
    ["a:\n\tssh: { sudoPassword: hunter2 }\n", /line 2 is indented with a tab; use spaces$/],
    ["a:\n  host:\u00a0x\n  role: agent\n", "line 2 has a non-breaking space"],
    ["```yaml\na: {}\n```\n", "line 1 is a Markdown code fence"],
    ["a: {}\n---\nb: {}\n", "line 2 starts a second YAML document"],
    ["a:\n  ssh: { sudoPassword: hunter2 } x\n", /line 2 is not valid YAML \([a-z ]+\); check its [a-z, ]+$/],
    ["- a\n", "must be a map of node names"],
    ["cp1: {}\n", "k3s:nodes also lists cp1"],
    [Buffer.from("a: {}\n", "utf16le"), "save it as UTF-8"],
    [Buffer.alloc(5 * 2 ** 20, "#"), "limit of 4 MiB"],
  ])("refusal %#", (content, cause) => {
    expect(() => withNodesFile({ ...minimal, nodesFile: saved(content) })).toThrow(cause);
  });
});
