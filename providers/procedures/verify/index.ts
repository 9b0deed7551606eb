// Proves from inside a cluster that it works. docs/verify.md lists the checks.
import { randomBytes } from "node:crypto";
import { Failure, messageOf } from "../../common/report";
import { pollFor } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import { lastLine } from "../../kubernetes/api";
import { isReady } from "../../kubernetes/objects";
import type { Result } from "../../ssh/connection";
import { reachServer } from "../rollout/servers";
import { deployedReleases, judgeListed, judgePackaged, readWorkloads } from "./addons";
import type { Answer } from "./control-plane";
import { checkEndpoint, checkVip, judgeEtcd, judgeServers } from "./control-plane";
import type { Probed } from "./diagnose";
import * as diagnose from "./diagnose";
import type { NodeView } from "./nodes";
import { viewNodes } from "./nodes";
import type { Plan, VerifiedCluster } from "./plan";
import { isOn, peersOf, planChecks, probeImage } from "./plan";
import { GREETING, Probes, removeProbes } from "./probes";
import type { CheckResult, Outcome } from "./result";
import { failed, hasPassed, notTried, skipped } from "./result";
import { claimStorage } from "./storage";
import { HALF_OPEN, parseHalfOpen, parseTraffic, trafficScript } from "./traffic";

export interface VerifyOptions {
  /** For how long the checks are repeated while one fails. */
  seconds: number;
  /** Is told the results, before the clean-up that follows them. */
  report?: (results: CheckResult[]) => void;
  /** Is told of what could not be removed. */
  warn: (message: string) => void;
  /** Ends the checks early. The clean-up still runs. */
  signal?: AbortSignal;
}

interface Server extends Answer {
  nodeName: string;
  api?: Api;
}

async function askServers({ nodes }: Plan): Promise<Server[]> {
  const servers = nodes.filter(({ role }) => role === "server");
  return Promise.all(
    servers.map(async ({ node }) => {
      const api = await reachServer(node);
      const obstacle = api ? await api.obstacle() : `${node.name} does not answer over SSH`;
      return { name: node.name, nodeName: api?.claim.nodeName ?? node.name, api, obstacle };
    }),
  );
}

const readyAmong = (servers: Server[]): Api | undefined => servers.find((one) => !one.obstacle)?.api;

function errorIn(result: Result | undefined, expected: string): string | undefined {
  if (result?.status === 0 && result.stdout.includes(expected)) return undefined;
  return result?.stderr ? lastLine(result).slice(0, 300) : "there is no answer";
}

/** Has each probe try the others, the Service and DNS. */
async function tryNetwork(plan: Plan, probes: Probes, nodes: NodeView[]): Promise<Probed[]> {
  const pods = await probes.pods();
  const probed: Probed[] = nodes.map((node) => ({
    ...node,
    pod: pods.find(({ spec }) => spec.nodeName === node.nodeName),
  }));
  const running = probed.filter(diagnose.runsProbe);
  const podOf = ({ pod }: Probed): string => pod?.metadata.name ?? "";
  const warnings = running.length < probed.length ? await probes.warnings() : undefined;
  for (const node of probed) node.warning = warnings?.get(podOf(node));

  const targets = {
    services: await probes.serviceAddresses(),
    clusterName: plan.clusterDns ? `kubernetes.default.svc.${plan.domain}` : undefined,
    // A new name each time, which no cache can answer.
    outsideName: plan.upstreamDns ? (plan.lookup ?? `verify-${randomBytes(6).toString("hex")}.example.com`) : undefined,
    upstreams: plan.upstreams,
  };
  const calls = running.flatMap((node) => {
    const script = trafficScript({ ...targets, peers: peersOf(running, node).flatMap(diagnose.addressesOf) });
    return [
      ["logs", podOf(node)],
      ["exec", podOf(node), "--", "sh", "-c", script.toString()],
    ];
  });
  const results = await probes.together("running the probes", calls);
  running.forEach((node, index) => {
    const [logs, exec] = results.slice(2 * index);
    node.logsError = errorIn(logs, GREETING);
    node.execError = errorIn(exec, "mtu ");
    if (exec && !node.execError) node.traffic = parseTraffic(exec.stdout);
  });

  const unreached = diagnose.attemptsOf(probed).flatMap(({ to, largest }) => (largest === undefined ? [to] : []));
  const asked = [...new Set(unreached)].filter(({ traffic }) => traffic);
  const listings = asked.map((node) => ["exec", podOf(node), "--", ...HALF_OPEN]);
  const heard = await probes.together("asking what has arrived", listings);
  asked.forEach((node, index) => (node.heardFrom = parseHalfOpen(heard[index]?.stdout ?? "")));
  return probed;
}

interface Started {
  plan: Plan;
  servers: Server[];
  nodes: NodeView[];
  probes: Probes;
  /** Why the API would not take the probes. */
  refusal?: string;
  storage: () => Promise<Outcome>;
}

const runsPods = ({ listed }: NodeView): boolean => !isOn(listed.config["disable-agent"]);

async function runChecks({ plan, servers, nodes, probes, refusal, storage }: Started): Promise<CheckResult[]> {
  const { api } = probes;
  const workers = nodes.filter(runsPods);
  const probed = refusal ? workers : await tryNetwork(plan, probes, workers);
  const ofStorage = await storage();

  const found = await readWorkloads(api);
  const packaged = judgePackaged(plan, found);
  const listed = judgeListed(plan.addons, found, await deployedReleases(api, plan.addons));
  const ofAddons = [...packaged.problems, ...listed.problems];

  const outcomes = {
    api: judgeServers(servers),
    "api-endpoint": await checkEndpoint(plan, api, nodes),
    vip: await checkVip(plan, nodes, ofAddons),
    etcd: plan.etcd ? judgeEtcd(await api.members(), servers, await api.nodes()) : skipped("the datastore is not etcd"),
    pods: refusal ? failed("the API refuses the probes", refusal) : diagnose.judgePods(probed),
    logs: diagnose.judgeKubelets(probed, "logs"),
    exec: diagnose.judgeKubelets(probed, "exec"),
    "pod-network": diagnose.judgePodNetwork(probed),
    "packet-size": diagnose.judgePacketSize(probed),
    service: diagnose.judgeService(plan, probed),
    "cluster-dns": diagnose.judgeClusterDns(plan, probed, ofAddons),
    "upstream-dns": diagnose.judgeUpstreamDns(plan, probed),
    "packaged-addons": packaged,
    "listed-addons": listed,
    storage: ofStorage,
  };
  return Object.entries(outcomes).map(([check, outcome]) => ({ check, ...outcome }));
}

/** One go at every check, with probes of its own, since a node may have become Ready or got the image since the last. */
async function verifyOnce(plan: Plan, signal?: AbortSignal): Promise<CheckResult[]> {
  signal?.throwIfAborted();
  const servers = await askServers(plan);
  const api = readyAmong(servers);
  if (!api) {
    const outcome = servers.length > 0 ? judgeServers(servers) : failed("the stack has no server that is not paused");
    return [{ check: "api", ...outcome }];
  }
  await removeProbes(api, 0);

  const nodes = await viewNodes(api, plan.nodes);
  const workers = nodes.filter((node) => runsPods(node) && isReady(node.live));
  const image = probeImage(
    plan,
    workers.flatMap(({ live }) => live ?? []),
  );
  const probes = new Probes(api, image, signal);
  const refusal = await probes.start(workers.map(({ nodeName }) => nodeName));
  const storage = refusal ? () => Promise.resolve(notTried("no pod runs")) : await claimStorage(plan, probes);

  const refuseIfRemoved = async (): Promise<void> => {
    if (!refusal && !signal?.aborted && (await probes.wereRemoved()))
      throw new Failure("Another run of verify has removed this one's pods. Run one at a time.");
  };
  const results = await runChecks({ plan, servers, nodes, probes, refusal, storage }).catch(async (error: unknown) => {
    await refuseIfRemoved();
    throw error;
  });
  if (!hasPassed(results)) await refuseIfRemoved();
  return results;
}

/** It connects anew, since Ctrl-C also ends the SSH connections. */
async function cleanUp(plan: Plan, warn: VerifyOptions["warn"]): Promise<void> {
  try {
    const api = readyAmong(await askServers(plan));
    for (const namespace of api ? await removeProbes(api) : [])
      warn(`Kubernetes is still deleting the namespace ${namespace}. An API service that is down holds that up.`);
  } catch (error) {
    warn(`verify could not remove its pods, and will at its next run: ${messageOf(error)}`);
  }
}

export async function verifyCluster(cluster: VerifiedCluster, options: VerifyOptions): Promise<CheckResult[]> {
  const plan = planChecks(cluster);
  try {
    const results = await pollFor(options.seconds, () => verifyOnce(plan, options.signal), hasPassed);
    options.signal?.throwIfAborted();
    options.report?.(results);
    return results;
  } finally {
    await cleanUp(plan, options.warn);
  }
}
