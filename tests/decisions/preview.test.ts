import { secret } from "@pulumi/pulumi";
import { describe, expect, test } from "vitest";
import { Cluster } from "../../components";
import { describeImpact } from "../../providers/common/impact";
import { blank, entry, fails, maxPods, NEXT_PATCH, nodesOf, running, shared, succeeds, VERSION } from "./support";

const said = async (stack, options = {}) => (await succeeds(stack.preview(options))).log.split("\n").filter(Boolean);

describe("the preview of three servers and three agents", () => {
  const all = "cp1 cp2 cp3 w1 w2 w3";
  const scene = shared(all);
  const edited = (edits) => {
    scene.stack.config = { version: VERSION, nodes: nodesOf(all) };
    for (const [key, value] of Object.entries(edits)) scene.stack.set(key, value);
    return scene.stack;
  };

  test.each([
    { edits: {}, lines: [] },
    { edits: { startTimeout: 60 }, lines: [] },
    {
      edits: { version: NEXT_PATCH, "upgrade.maxUnavailable": 2 },
      lines: [
        `cp1, cp2, cp3: snapshot, then drain and restart one at a time: ${VERSION} → ${NEXT_PATCH}`,
        `w1, w2, w3: drain and restart 2 at a time: ${VERSION} → ${NEXT_PATCH}`,
      ],
    },
    {
      edits: { "nodes.w1.config": maxPods(99), "nodes.w2.labels": { disk: "ssd" }, "nodes.w3": undefined },
      lines: [
        "w1: drain and restart k3s: kubelet-arg max-pods=99 added",
        "w2: label disk=ssd added; no restart",
        "w3: drain, leave the cluster, uninstall",
      ],
    },
    {
      edits: { agentConfig: { debug: true }, "upgrade.drain.enabled": false, "nodes.w3.paused": true },
      lines: ["w1, w2: restart one at a time: debug set to true", "w3: paused; left alone"],
    },
    {
      edits: { "nodes.w4": entry("w4"), "nodes.w3": undefined, "removal.lost": ["w3"] },
      lines: ["w3: remove it from the cluster, as lost", `w4: install k3s ${VERSION} as agent`],
    },
    { edits: { "nodes.w1.maintenance": true }, lines: ["w1: drain, and keep cordoned for maintenance"] },
    { edits: { "nodes.w1.prep.reboot": "auto" }, lines: ["w1: may drain and reboot: prep.reboot is auto"] },
    {
      edits: { token: "a-new-token" },
      lines: [
        "cp1, cp2, cp3: drain and restart one at a time: token changed",
        "w1, w2, w3: drain and restart one at a time: token changed",
      ],
    },
    {
      edits: { version: "v1.36.1+k3s1", "upgrade.via": ["v1.35.6+k3s1"] },
      lines: [
        `cp1, cp2, cp3: at each step, snapshot, then drain and restart one at a time: ${VERSION} → v1.35.6+k3s1 → v1.36.1+k3s1`,
        `w1, w2, w3: drain and restart one at a time: ${VERSION} → v1.35.6+k3s1 → v1.36.1+k3s1`,
      ],
    },
  ])("says $lines of $edits, with no SSH", async ({ edits, lines }) => {
    expect(await said(edited(edits))).toEqual(lines);
    expect(scene.contacted()).toEqual([]);
  });

  test("names only what --target selects", async () => {
    const stack = edited({ agentConfig: maxPods(99) });
    expect(await said(stack, { target: ["Install k3s-w2"] })).toEqual([
      "w2: drain and restart k3s: kubelet-arg max-pods=99 added",
    ]);
  });

  test("says nothing of a run that it refuses", async () => {
    expect((await fails(edited({ version: "v1.36.1+k3s1" }).preview(), "skips a minor")).log).toBe("");
  });
});

test("a first preview says what is installed, and up does not repeat it", async () => {
  const { stack } = await blank("cp1 w1 w2");
  expect(await said(stack)).toEqual([
    `cp1: install k3s ${VERSION} as server`,
    `w1, w2: install k3s ${VERSION} as agent`,
  ]);
  expect((await succeeds(stack.up())).log).not.toContain("w1, w2");
});

test("with one server, it says that the API will be down", async () => {
  const { stack } = await running("cp1", { serverConfig: maxPods(90) });
  expect(await said(stack.set("serverConfig", maxPods(91)))).toEqual([
    "cp1: restart k3s: kubelet-arg max-pods=91 set",
    "The API is down while cp1 restarts, because it is the only server.",
  ]);
});

test("a secret is named and not shown, when it comes, changes and goes", async () => {
  const program = ({ password, ...config }) => {
    const serverConfig = password
      ? { "kube-apiserver-arg": [secret(`oidc-client-id=${password}`)], "etcd-s3-secret-key": password }
      : {};
    new Cluster("k3s", { ...config, serverConfig, proxy: { http: `http://u:${password}@proxy.example.com` } });
  };
  const { stack } = await running("cp1", {}, program);
  for (const password of ["first-hunter", "second-hunter", undefined]) {
    const [line] = await said(stack.set("password", password));
    for (const name of ["kube-apiserver-arg", "etcd-s3-secret-key", "HTTP_PROXY"]) expect(line).toContain(name);
    expect(line).not.toContain("hunter");
    await succeeds(stack.up());
  }
});

test("it names the nodes that a killed run, a pause or drift leaves in doubt", async () => {
  const { world, stack, machine } = await running("cp1 w1");
  world.inject({ how: "kill", machine: "w1", step: "starting k3s", when: "after" });
  await fails(stack.set("agentConfig", maxPods(99)).up());
  expect(await said(stack.set("agentConfig", undefined))).toEqual([
    "w1: may drain and restart k3s: an earlier run did not finish",
  ]);

  await succeeds(stack.set("nodes.w1.paused", true).up());
  expect(await said(stack)).toEqual([]);
  expect(await said(stack.set("nodes.w1.paused", undefined))).toEqual([
    expect.stringMatching(/^w1: may .*changes that it missed/),
  ]);
  await succeeds(stack.up());

  machine("w1").stopK3s();
  expect(await said(stack, { refresh: true })).toEqual(["w1: may drain and restart k3s: k3s is stopped"]);
});

test("a node that waits for its turn says for whom and for how long", async () => {
  const { stack } = await running("cp1 w1 w2", { upgrade: { gate: "sleep 45" } });
  const { log } = await succeeds(stack.set("agentConfig", maxPods(99)).up());
  expect(log.match(/\[w2\] waiting for its turn.*/g)).toEqual(
    [10, 20, 40].map((seconds) => `[w2] waiting for its turn, after w1 (${seconds} s)`),
  );
});

test("a hundred nodes with a label each fit on one line", () => {
  const effects = Array.from({ length: 100 }, (_, index) => ({
    node: `w${index}`,
    type: "live",
    changes: [{ topic: "labels", text: `label slot=${index} added` }],
  }));
  const outlook = { cluster: "k3s", servers: ["cp1"], paused: [], drains: true, batch: 1 };
  expect(describeImpact(effects, outlook)).toEqual([
    expect.stringMatching(/^w0, w1, w2, .*, w99: labels; no restart$/),
  ]);
});
