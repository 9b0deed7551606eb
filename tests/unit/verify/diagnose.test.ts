import { describe, expect, test } from "vitest";
import { parseHostNetwork } from "../../../providers/host/k3s/flannel";
import { kubeNode } from "../../../providers/kubernetes/objects";
import { kubePod } from "../../../providers/kubernetes/workloads";
import { judgeEtcd, judgeVip } from "../../../providers/procedures/verify/control-plane";
import * as diagnose from "../../../providers/procedures/verify/diagnose";
import { renderResults } from "../../../providers/procedures/verify/result";
import { parseHalfOpen, parseTraffic } from "../../../providers/procedures/verify/traffic";

const READY = [{ type: "Ready", status: "True" }];
const SOUND = "service 10.43.0.9 yes\ncluster 10.43.0.10 address\noutside 10.43.0.10 no-such-name";

/** The node n1 or n2, whose probe has printed `said` after the lines of a sound cluster. */
function probed(
  number,
  said = "",
  { flannelAt = `192.0.2.${number}`, link = "flannel.1: <UP>", args = "", ...more } = {},
) {
  const name = `n${number}`;
  const flannel = { "flannel.alpha.coreos.com/public-ip": flannelAt, "flannel.alpha.coreos.com/backend-type": "vxlan" };
  const annotations = { ...(flannelAt && flannel), "k3s.io/node-args": args };
  const addresses = [{ type: "InternalIP", address: `192.0.2.${number}` }];
  return {
    name,
    live: kubeNode.parse({ metadata: { name, annotations }, status: { conditions: READY, addresses } }),
    network: parseHostNetwork(
      `2: eth0 inet 10.0.2.15/24 scope global\n3: eth1 inet 192.0.2.${number}/24 scope global\n--\n4: ${link} mtu 1450\n`,
    ),
    pod: kubePod.parse({
      metadata: { name },
      spec: {},
      status: { conditions: READY, podIPs: [{ ip: `10.42.${number}.2` }] },
    }),
    traffic: parseTraffic(`mtu 1450\npeer 10.42.${3 - number}.2 1450\n${SOUND}\n${said}`),
    ...more,
  } as diagnose.Probed;
}

const shown = (outcome) => renderResults([{ check: "check", ...outcome }]);
const cutOff = (first = {}, second = {}) => [probed(1, "peer 10.42.2.2", first), probed(2, "peer 10.42.1.2", second)];
const withoutPod = (number, status) =>
  probed(number, "", { pod: kubePod.parse({ metadata: { name: "p" }, spec: {}, status }), traffic: undefined });

test("a sound cluster passes everything", () => {
  const nodes = [probed(1), probed(2)];
  const outcomes = [
    diagnose.judgePods(nodes),
    diagnose.judgeKubelets(nodes, "logs"),
    diagnose.judgePodNetwork(nodes),
    diagnose.judgePacketSize(nodes),
    diagnose.judgeService({ kubeProxy: true }, nodes),
    diagnose.judgeClusterDns({ clusterDns: true }, nodes, []),
    diagnose.judgeUpstreamDns({ upstreamDns: true }, nodes),
  ];
  expect(outcomes.filter(({ status }) => status !== "passed")).toEqual([]);
});

describe("the pod network", () => {
  const other = (link) => ({ flannelAt: "", link });
  const external = { flannelAt: "10.0.2.15", args: '["server","--flannel-external-ip","true"]' };

  test.each([
    ["one way", cutOff({}, { heardFrom: ["10.42.1.2"] }), /check {2}UDP 8472 from n2 does not reach n1\n +A firewall/],
    ["both ways", cutOff(), "UDP 8472 from n1 does not reach n2; UDP 8472 from n2 does not reach n1"],
    ["a link that is down", cutOff({ link: "flannel.1: <BROADCAST>" }), "flannel.1 is down on n1. Restart k3s"],
    ["a link that is gone", cutOff({}, { link: "cni0: <UP>" }), "flannel.1 is missing on n2"],
    ["the wrong interface", cutOff({ flannelAt: "10.0.2.15" }), /uses eth0 \(10.0.2.15\).*n1.interface to eth1/],
    ["external addresses on purpose", cutOff(external), /n1\n +A firewall.*$/],
    ["Calico", cutOff(other("vxlan.calico: <UP>"), other("vxlan.calico: <UP>")), "UDP 4789 from n1"],
    ["IP-in-IP", cutOff(other("tunl0@NONE: <NOARP,UP>"), other("tunl0@NONE: <UP>")), "IP protocol 4 from n1"],
    ["plain routes", cutOff(other("tunl0@NONE: <NOARP>"), other("cni0: <UP>")), "pod traffic from n1"],
    ["one probe", [probed(1), withoutPod(2, {})], "FAILED   check  not tried"],
    ["one node", [probed(1)], "skipped  check  there is only one node"],
  ])("%s", (_title, nodes, expected) => expect(shown(diagnose.judgePodNetwork(nodes))).toMatch(expected));

  test("a lost full-size packet is not blamed on the path, nor a lost path on the size", () => {
    const small = [probed(1, "peer 10.42.2.2 1350"), probed(2, "peer 10.42.1.2 1350")];
    expect(diagnose.judgePodNetwork(small).status).toBe("passed");
    expect(diagnose.judgePacketSize(small).problems).toMatchObject([
      { nodes: ["n1", "n2"], message: expect.stringMatching(/1450 .* 1350 pass/), cause: expect.stringMatching("MTU") },
    ]);
    expect(diagnose.judgePacketSize(cutOff())).toMatchObject({ status: "failed", problems: [] });
  });

  test("half-open connections tell whose packets arrive", () => {
    const listing = `tcp 0 0 ::ffff:10.42.1.2:8080 ::ffff:10.42.2.2:40112 SYN_RECV
tcp 0 0 10.42.1.2:8080 10.42.3.2:40112   TIME_WAIT
tcp 0 0 fd00:42::2:8080 fd00:42:0:1::2:5000 SYN_RECV`;
    expect(parseHalfOpen(listing)).toEqual(["10.42.2.2", "fd00:42:0:1::2"]);
  });
});

test.each([
  [
    { containerStatuses: [{ image: "box:1", state: { waiting: { reason: "ErrImagePull" } } }] },
    /n2, .* box:1\n.*--image/,
  ],
  [{ phase: "Failed", message: "Pod was rejected: too many pods" }, "n2: Pod was rejected"],
  [{ phase: "Failed" }, "must be a busybox"],
  [{ phase: "Pending" }, "on n2, the pod has not started"],
])("a pod with the status %j", (status, expected) => {
  expect(shown(diagnose.judgePods([probed(1), withoutPod(2, status)]))).toMatch(expected);
});

test("a missing Node, and a kubelet that cannot be reached, are named", () => {
  expect(diagnose.judgePods([probed(1, "", { live: undefined, pod: undefined })]).summary).toMatch(
    "n1, the cluster has no",
  );
  const nodes = [probed(1), probed(2, "", { execError: "502 Bad Gateway", traffic: undefined })];
  expect(shown(diagnose.judgeKubelets(nodes, "exec"))).toMatch(/fails on n2\n +n2: 502 Bad Gateway/);
  expect(diagnose.judgeService({ kubeProxy: true }, nodes).summary).toBe("a Service answers from 1 of 2 nodes");
});

test.each([
  [true, "", "kube-proxy's rules"],
  [false, "", "the CNI must serve"],
  [true, "peer 10.42.2.2", "follows from the pod network"],
])("a Service that does not answer, with kube-proxy %s and %j", (kubeProxy, said, cause) => {
  const { problems } = diagnose.judgeService({ kubeProxy }, [probed(1, `service 10.43.0.9\n${said}`), probed(2)]);
  expect(problems).toMatchObject([{ nodes: ["n1"], cause: expect.stringContaining(cause) }]);
});

describe("DNS", () => {
  test.each([
    ["cluster 10.43.0.10 silence", "coredns is scaled to 0 replicas", /does not answer for pods on n1\n.*scaled to 0/],
    ["cluster 10.43.0.11 error", "traefik is not installed", /10.43.0.11 answers with an error.*\n +See: kubectl logs/],
    ["cluster 10.43.0.10 no-such-name", "", "does not know the name"],
  ])("%s", (said, message, expected) => {
    const outcome = diagnose.judgeClusterDns(
      { clusterDns: true },
      [probed(1, said), probed(2)],
      [{ nodes: [], message }],
    );
    expect(shown(outcome)).toMatch(expected);
  });

  test.each([
    [undefined, "outside 10.43.0.10 error\nupstream 192.0.2.53 silence", "the upstream 192.0.2.53 does not answer"],
    [undefined, "outside 10.43.0.10 error\nupstream 192.0.2.53 no-such-name", "the fault is in the cluster's DNS"],
    ["git.corp.test", "upstream 192.0.2.53 no-such-name", "the upstream 192.0.2.53 does not know the name"],
    ["git.corp.test", "outside 10.43.0.10 address", "passed   check  git.corp.test resolves"],
  ])("looking up %s with %j", (lookup, said, expected) => {
    expect(shown(diagnose.judgeUpstreamDns({ upstreamDns: true, lookup }, [probed(1, said)]))).toContain(expected);
  });
});

test.each([
  [[], [], /from n2\n +No server holds the address. See/],
  [[], ["kube-vip on n1 keeps crashing"], "The likely cause: kube-vip on n1 keeps crashing"],
  [["n1"], [], "The address is on n1. From n2: no route to host"],
])("a VIP that is on %j and does not answer", (holders, messages, expected) => {
  const answers = [{ name: "n2", obstacle: "no route to host" }, { name: "n1" }];
  const addons = messages.map((message) => ({ nodes: [], message }));
  expect(shown(judgeVip("192.0.2.10", holders, answers, addons))).toMatch(expected);
});

test.each([
  [{ n1: false, n2: false }, undefined, "2 members healthy"],
  [{ n1: false }, undefined, "n2 is not a member"],
  [{ n1: false, n2: true }, undefined, "n2 does not vote yet"],
  [{ n1: false, n2: false }, "its API is not ready", "n2 is not healthy"],
  [{ n1: false, n2: false, old: false }, undefined, "the member old has no Node"],
])("etcd with the learners %j and %s", (learners, obstacle, summary) => {
  const members = Object.entries(learners).map(([nodeName, isLearner]) => ({ nodeName, isLearner }));
  const servers = [
    { name: "n1", nodeName: "n1" },
    { name: "n2", nodeName: "n2", obstacle },
  ];
  expect(judgeEtcd(members, servers, [probed(1).live, probed(2).live]).summary).toBe(summary);
});
