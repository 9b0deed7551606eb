// From what the probes saw to the nodes concerned and the likely cause. Nothing here touches the cluster.
import { conditionOf, isReady } from "../../kubernetes/objects";
import type { KubePod } from "../../kubernetes/workloads";
import { isPodReady, whyStuck } from "../../kubernetes/workloads";
import { GET_THE_IMAGE } from "./addons";
import type { NodeView } from "./nodes";
import { brokenFlannelLink, wrongInterface } from "./nodes";
import type { Plan } from "./plan";
import { PORT, START_SECONDS } from "./probes";
import type { Outcome, Problem } from "./result";
import { counted, distinctProblems, judged, notTried, onNodes, skipped, some } from "./result";
import type { DnsAnswer, Traffic } from "./traffic";

/** A node, and what became of its probe. */
export interface Probed extends NodeView {
  pod?: KubePod;
  /** The kubelet's last warning about the pod. */
  warning?: string;
  logsError?: string;
  execError?: string;
  traffic?: Traffic;
  /** The addresses whose packets have arrived at the probe, although their connections failed. */
  heardFrom?: string[];
}

export const runsProbe = ({ pod }: Probed): boolean => pod !== undefined && isPodReady(pod);
export const addressesOf = ({ pod }: Probed): string[] => pod?.status.podIPs.map(({ ip }) => ip) ?? [];

const namesOf = (nodes: Probed[]): string[] => nodes.map(({ name }) => name);
const withTraffic = (nodes: Probed[]): Probed[] => nodes.filter(({ traffic }) => traffic);
const NO_PROBE = "no probe could be run";

/** Says so where a check has covered only some of the nodes. */
function ofAll(tried: Probed[], all: Probed[]): string {
  return `${tried.length < all.length ? `${tried.length} of ` : ""}${counted(all.length, "node")}`;
}

function whyNoPod(node: Probed): Omit<Problem, "nodes"> {
  const { name, live, pod, warning } = node;
  if (!live) return { message: "the cluster has no Node", cause: "Run `pulumi up --refresh` to join it again." };
  if (!isReady(live))
    return {
      message: "the Node is not Ready",
      cause: `${name}: ${conditionOf(live, "Ready")?.message ?? "no status"}`,
    };
  const stuck = pod && whyStuck(pod);
  const cause = stuck?.lacksImage
    ? `${GET_THE_IMAGE} Or name another busybox with k3s:verify.image or --image.`
    : undefined;
  if (stuck) return { message: `the pod ${stuck.why}`, cause };
  const said = pod?.status.message ?? warning;
  const message =
    pod?.status.phase === "Failed" ? "the pod has ended" : `the pod has not started in ${START_SECONDS} s`;
  const notBusybox = pod?.status.phase === "Failed" ? "The image must be a busybox with httpd." : undefined;
  return { message, cause: said ? `${name}: ${said}` : notBusybox };
}

export function judgePods(nodes: Probed[]): Outcome {
  const failures = nodes.filter((node) => !runsProbe(node)).map((node) => ({ name: node.name, ...whyNoPod(node) }));
  const problems = [...Map.groupBy(failures, ({ message, cause }) => `${message} ${cause}`).values()].flatMap((alike) =>
    onNodes(
      alike.map(({ name }) => name),
      (names) => `on ${names}, ${alike[0]?.message}`,
      alike[0]?.cause,
    ),
  );
  return judged(problems, `a pod starts on ${counted(nodes.length, "node")}`);
}

export function judgeKubelets(nodes: Probed[], call: "logs" | "exec"): Outcome {
  const tried = nodes.filter(runsProbe);
  if (tried.length === 0) return notTried("no pod runs");
  const problems = tried.flatMap((node) => {
    const error = node[`${call}Error`];
    if (error === undefined) return [];
    const advice = "The API server reaches a kubelet through k3s's tunnel, or on TCP 10250.";
    return onNodes([node.name], (name) => `kubectl ${call} fails on ${name}`, `${node.name}: ${error}. ${advice}`);
  });
  return judged(problems, `kubectl ${call} works on ${ofAll(tried, nodes)}`);
}

/** What a CNI wraps pod traffic in, by the link that it makes for that. Encryption comes first, since it wraps the rest. */
const TUNNELS = {
  "flannel-wg": "UDP 51820",
  "wireguard.cali": "UDP 51820",
  cilium_wg0: "UDP 51871",
  "flannel.1": "UDP 8472",
  "flannel-v6.1": "UDP 8472",
  cilium_vxlan: "UDP 8472",
  "vxlan.calico": "UDP 4789",
  tunl0: "IP protocol 4",
};

function transportOf(nodes: NodeView[]): string {
  const tunnel = Object.entries(TUNNELS).find(([link]) => nodes.some(({ network }) => network?.links[link]));
  return tunnel?.[1] ?? "pod traffic";
}

interface Attempt {
  from: Probed;
  to: Probed;
  mtu: number;
  largest?: number;
}

export function attemptsOf(nodes: Probed[]): Attempt[] {
  const owners = new Map(nodes.flatMap((node) => addressesOf(node).map((address) => [address, node])));
  return nodes.flatMap((from) =>
    Object.entries(from.traffic?.peers ?? {}).flatMap(([address, { largest }]) => {
      const to = owners.get(address);
      return to ? [{ from, to, largest, mtu: from.traffic?.mtu ?? 0 }] : [];
    }),
  );
}

export function judgePodNetwork(nodes: Probed[]): Outcome {
  if (nodes.length < 2) return skipped("there is only one node");
  const attempts = attemptsOf(nodes);
  if (attempts.length === 0) return notTried("it needs probes on two nodes");
  const broken = attempts.filter(({ largest }) => largest === undefined);
  const problems = broken.flatMap(({ from, to }) => {
    const hasArrived = addressesOf(from).some((address) => to.heardFrom?.includes(address));
    const [sender, receiver] = hasArrived ? [to, from] : [from, to];
    const transport = transportOf([from, to]);
    const faults = [sender, receiver].map(
      (end) =>
        brokenFlannelLink(end) ??
        wrongInterface(
          end,
          nodes.flatMap(({ live }) => live ?? []),
        ),
    );
    const firewall = `A firewall on a node or between them probably drops ${transport}, or a network policy drops TCP ${PORT}.`;
    const message = `${transport} from ${sender.name} does not reach ${receiver.name}`;
    return [{ nodes: [sender.name, receiver.name], message, cause: faults.find(Boolean) ?? firewall }];
  });
  const tried = nodes.filter((node) => attempts.some(({ from, to }) => from === node || to === node));
  return judged(distinctProblems(problems), `pods reach each other across ${ofAll(tried, nodes)}`);
}

export function judgePacketSize(nodes: Probed[]): Outcome {
  if (nodes.length < 2) return skipped("there is only one node");
  const connected = attemptsOf(nodes).filter(({ largest }) => largest !== undefined);
  if (connected.length === 0) return notTried("no pod reaches another");
  const problems = connected
    .filter(({ largest = 0, mtu }) => largest < mtu)
    .map(({ from, to, largest, mtu }) => {
      const ends = [from.name, to.name].sort();
      const passing = largest ? `, though packets of ${largest} pass` : "";
      const cause =
        "The pods' MTU is too large for the network between the nodes. Lower the MTU of the nodes' interface to what " +
        "that network carries, restart k3s, and recreate the pods.";
      return {
        nodes: ends,
        message: `packets of ${mtu} bytes are lost between ${ends.join(" and ")}${passing}`,
        cause,
      };
    });
  return judged(distinctProblems(problems), `packets of ${Math.min(...connected.map(({ mtu }) => mtu))} bytes pass`);
}

const hasBrokenPath = (nodes: Probed[]): boolean => attemptsOf(nodes).some(({ largest }) => largest === undefined);
const FOLLOWS = "This probably follows from the pod network's failure.";

export function judgeService({ kubeProxy }: Pick<Plan, "kubeProxy">, nodes: Probed[]): Outcome {
  const tried = withTraffic(nodes);
  if (tried.length === 0) return notTried(NO_PROBE);
  const cutOff = tried.filter(({ traffic }) => Object.values(traffic?.services ?? {}).includes(false));
  const rules = kubeProxy
    ? "kube-proxy's rules are missing or not applied there. Check its lines in k3s's log, and net.bridge.bridge-nf-call-iptables."
    : "kube-proxy is off, so the CNI must serve Services. Check its pods there.";
  const cause = hasBrokenPath(nodes) ? FOLLOWS : rules;
  const problems = onNodes(namesOf(cutOff), (names) => `a Service does not answer from ${names}`, cause);
  return judged(problems, `a Service answers from ${ofAll(tried, nodes)}`);
}

const FAILURES = {
  silence: "does not answer",
  error: "answers with an error",
  "no-such-name": "does not know the name",
};

/** One problem for each nameserver and way of failing. */
function dnsProblems(
  nodes: Probed[],
  kind: "cluster" | "outside",
  good: DnsAnswer[],
  causeOf: (nodes: Probed[]) => string | undefined,
): Problem[] {
  const failures = nodes.flatMap((node) => {
    const answers = Object.entries(node.traffic?.[kind] ?? {});
    if (answers.length === 0) return [{ node, what: "there is no nameserver" }];
    return answers.flatMap(([server, answer]) =>
      answer === "address" || good.includes(answer) ? [] : [{ node, what: `${server} ${FAILURES[answer]}` }],
    );
  });
  return [...Map.groupBy(failures, ({ what }) => what)].flatMap(([what, alike]) => {
    const concerned = alike.map(({ node }) => node);
    return onNodes(namesOf(concerned), (names) => `${what} for pods on ${names}`, causeOf(concerned));
  });
}

/** `addons` are the problems of the addons, of which one with a DNS server explains most. */
export function judgeClusterDns(plan: Pick<Plan, "clusterDns">, nodes: Probed[], addons: Problem[]): Outcome {
  if (!plan.clusterDns) return skipped("cluster DNS is switched off");
  const tried = withTraffic(nodes);
  if (tried.length === 0) return notTried(NO_PROBE);
  const servers = addons
    .map(({ message }) => message)
    .filter((message) => /^\S*(coredns|node-local-dns) /.test(message));
  const otherwise = hasBrokenPath(nodes) ? FOLLOWS : "See: kubectl logs -n kube-system -l k8s-app=kube-dns";
  const cause = servers.length > 0 ? `The likely cause: ${some(servers, "; ")}.` : otherwise;
  return judged(
    dnsProblems(tried, "cluster", [], () => cause),
    `cluster names resolve on ${ofAll(tried, nodes)}`,
  );
}

/** Without a name that is known to exist, "no such name" also proves that an upstream has answered. */
export function judgeUpstreamDns(
  { upstreamDns, lookup }: Pick<Plan, "upstreamDns" | "lookup">,
  nodes: Probed[],
): Outcome {
  if (!upstreamDns) return skipped("k3s:dns.upstreams is not set");
  const tried = withTraffic(nodes);
  if (tried.length === 0) return notTried(NO_PROBE);
  const good: DnsAnswer[] = lookup ? [] : ["no-such-name"];
  const causeOf = (concerned: Probed[]): string => {
    const direct = concerned.flatMap(({ traffic }) => Object.entries(traffic?.upstream ?? {}));
    const bad = direct.flatMap(([server, answer]) =>
      answer === "address" || good.includes(answer) ? [] : `the upstream ${server} ${FAILURES[answer]}`,
    );
    const offline = lookup
      ? ""
      : " If it knows only your own names, give one of them in k3s:verify.lookup or --lookup.";
    if (bad.length > 0) return `Asked directly, ${some(bad, "; ")}.${offline}`;
    if (hasBrokenPath(nodes)) return FOLLOWS;
    return direct.length > 0
      ? "The upstreams answer when they are asked directly, so the fault is in the cluster's DNS."
      : `Check the resolvers of the node that runs CoreDNS.${offline}`;
  };
  const proven = `${lookup ? `${lookup} resolves` : "the upstreams answer"} on ${ofAll(tried, nodes)}`;
  return judged(dnsProblems(tried, "outside", good, causeOf), proven);
}
