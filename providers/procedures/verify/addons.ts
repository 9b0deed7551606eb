// Whether the addons that k3s packages, and those that the stack file lists, are available.
import { progress } from "../../common/report";
import { pollFor } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import { listOf, releaseOf } from "../../kubernetes/objects";
import type { KubePod, Workload } from "../../kubernetes/workloads";
import { isPodReady, kubePod, kubeWorkload, podsOf, whyStuck } from "../../kubernetes/workloads";
import type { Peers } from "../peers";
import { readyServer } from "../rollout/servers";
import { runOf } from "../run";
import type { Plan } from "./plan";
import { PACKAGED } from "./plan";
import type { Outcome, Problem } from "./result";
import { counted, distinctProblems, judged, skipped, some } from "./result";

export interface Workloads {
  workloads: Workload[];
  pods: KubePod[];
}

export const GET_THE_IMAGE =
  "Give the nodes a way to its registry, or a mirror in k3s:registries, or k3s's own images with k3s:artifacts.airgapImages.";

const SYSTEM_PODS = "/api/v1/namespaces/kube-system/pods";
const PACKAGED_WORKLOADS: string[] = Object.values(PACKAGED);
const PACKAGED_POD = new RegExp(`^(${PACKAGED_WORKLOADS.join("|")}|helm-install-traefik|svclb)-`);

function stuckPods(pods: KubePod[], subject: (pod: KubePod) => string): Problem[] {
  return pods.flatMap((pod) => {
    const [stuck, { nodeName }, { name, namespace }] = [whyStuck(pod), pod.spec, pod.metadata];
    if (!stuck) return [];
    const cause = stuck.lacksImage ? GET_THE_IMAGE : `See: kubectl describe pod -n ${namespace} ${name}`;
    const message = `${subject(pod)}${nodeName ? ` on ${nodeName}` : ""} ${stuck.why}`;
    return [{ nodes: nodeName ? [nodeName] : [], message, cause }];
  });
}

function unavailable(workload: Workload, pods: KubePod[]): Problem[] {
  const { kind, metadata, wanted, available } = workload;
  if (available >= wanted) return [];
  const waiting = podsOf(workload, pods).filter((pod) => !isPodReady(pod));
  const stuck = stuckPods(waiting, () => metadata.name);
  if (stuck.length > 0) return stuck;
  const nodes = waiting.flatMap(({ spec }) => spec.nodeName ?? []);
  const where = nodes.length > 0 ? `, and is not ready on ${some(nodes)}` : "";
  const message = `${metadata.name} has ${available} of ${counted(wanted, "pod")} available${where}`;
  return [
    { nodes, message, cause: `See: kubectl describe ${kind.toLowerCase()} -n ${metadata.namespace} ${metadata.name}` },
  ];
}

const inKubeSystem = ({ metadata }: Workload | KubePod): boolean => metadata.namespace === "kube-system";
const isPackaged = (workload: Workload): boolean =>
  inKubeSystem(workload) && PACKAGED_WORKLOADS.includes(workload.metadata.name);
const packagedPods = (pods: KubePod[]): KubePod[] =>
  pods.filter((pod) => inKubeSystem(pod) && PACKAGED_POD.test(pod.metadata.name));

/** What will not pass by itself, among the packaged addons that are there. One that is still starting is not in it. */
export function brokenPackaged({ workloads, pods }: Workloads): Problem[] {
  const scaledDown = workloads.filter((one) => isPackaged(one) && one.kind === "Deployment" && one.wanted === 0);
  return [
    ...scaledDown.map(({ metadata: { name } }) => ({
      nodes: [],
      message: `${name} is scaled to 0 replicas`,
      cause: `Run: kubectl scale deployment -n kube-system ${name} --replicas=1`,
    })),
    ...stuckPods(packagedPods(pods), ({ metadata }) => PACKAGED_POD.exec(metadata.name)?.[1] ?? metadata.name),
  ];
}

const SWITCHES = {
  coredns: "k3s:dns.mode",
  traefik: "k3s:addons.traefik",
  "metrics-server": "k3s:addons.metricsServer",
  "local-storage": "k3s:addons.localStorage",
};

export function judgePackaged({ packaged }: Pick<Plan, "packaged">, found: Workloads): Outcome {
  const system = found.workloads.filter(inKubeSystem);
  const balancers = system.filter(({ metadata }) => metadata.name.startsWith("svclb-"));
  if (packaged.length + balancers.length === 0) return skipped("all are switched off");
  const names: string[] = packaged.map((addon) => PACKAGED[addon]);
  const present = [...system.filter(({ metadata }) => names.includes(metadata.name)), ...balancers];
  const absent = packaged
    .filter((addon) => !present.some(({ metadata }) => metadata.name === PACKAGED[addon]))
    .map((addon) => ({
      nodes: [],
      message: `${PACKAGED[addon]} is not installed`,
      cause: `k3s installs ${addon} when a server starts. If you do not want it, switch it off with ${SWITCHES[addon]}.`,
    }));
  const problems = [
    ...brokenPackaged({ workloads: present, pods: found.pods }),
    ...absent,
    ...present.flatMap((workload) => unavailable(workload, found.pods)),
  ];
  return judged(distinctProblems(problems), `available: ${names.join(", ") || "servicelb"}`);
}

const LISTED = /^(Deployment|DaemonSet|StatefulSet|Release)\//;

function titlesOf({ kind, metadata: { name, namespace, annotations } }: Workload): string[] {
  const release = `${annotations["meta.helm.sh/release-namespace"]}/${annotations["meta.helm.sh/release-name"]}`;
  return [`${kind}/${namespace}/${name}`, `Release/${release}`];
}

/** `releases` are those that Helm has as deployed, since a chart need not have a workload. */
export function judgeListed(addons: string[], { workloads, pods }: Workloads, releases: string[]): Outcome {
  const listed = addons.filter((title) => LISTED.test(title));
  if (listed.length === 0) return skipped("the stack file lists no chart or workload");
  const present = workloads.filter((workload) => titlesOf(workload).some((title) => listed.includes(title)));
  const found = [...releases, ...present.flatMap((workload) => titlesOf(workload).slice(0, 1))];
  const absent = listed
    .filter((title) => !found.includes(title))
    .map((title) => ({ nodes: [], message: `${title} is not installed`, cause: "Run `pulumi up --refresh`." }));
  const problems = [...absent, ...present.flatMap((workload) => unavailable(workload, pods))];
  return judged(problems, `${counted(present.length, "workload")} available`);
}

export async function readWorkloads(api: Api): Promise<Workloads> {
  const get = ["get", "deployments,daemonsets,statefulsets", "--all-namespaces", "--output=json"];
  const workloads = listOf(kubeWorkload).parse(JSON.parse(await api.kubectl("listing workloads", get)));
  const troubled = workloads.filter(({ available, wanted }) => available < wanted);
  const namespaces = new Set(["kube-system", ...troubled.map(({ metadata }) => metadata.namespace)]);
  const pods = [...namespaces].map((namespace) => api.get(`/api/v1/namespaces/${namespace}/pods`, listOf(kubePod)));
  return { workloads, pods: (await Promise.all(pods)).flat() };
}

export async function deployedReleases(api: Api, addons: string[]): Promise<string[]> {
  if (!addons.some((title) => title.startsWith("Release/"))) return [];
  // Only the labels are printed: the Secrets hold the charts' values.
  const titles = String.raw`{range .items[*]}Release/{.metadata.namespace}/{.metadata.labels.name}{"\n"}{end}`;
  const get = ["get", "secrets", "--all-namespaces", "--selector=owner=helm,status=deployed"];
  return (await api.kubectl("listing Helm's releases", [...get, `--output=jsonpath=${titles}`])).split("\n");
}

/** One try. It only adds to a report, so an API that does not answer gives nothing. */
export async function readPackaged(api: Api): Promise<Workloads> {
  const items = async (path: string): Promise<unknown> => {
    const { status, stdout } = await api.attempt(`reading ${path}`, ["get", "--raw", path]);
    return status === 0 ? JSON.parse(stdout) : {};
  };
  const workloads = listOf(kubeWorkload).parse(await items("/apis/apps/v1/namespaces/kube-system/deployments"));
  return { workloads, pods: workloads.length > 0 ? listOf(kubePod).parse(await items(SYSTEM_PODS)) : [] };
}

/** Whether a packaged addon has neither started nor shown why it cannot. */
export function isUndecided({ workloads, pods }: Workloads): boolean {
  const isWaiting = (pod: KubePod): boolean => pod.status.phase === "Pending" && !whyStuck(pod);
  const lacksPods = (workload: Workload): boolean => workload.wanted > 0 && podsOf(workload, pods).length === 0;
  return workloads.filter(isPackaged).some(lacksPods) || packagedPods(pods).some(isWaiting);
}

/** Long enough for a pull that cannot work to fail, and too short to hold an `up` for one that is slow. */
const SETTLING_SECONDS = 10;

export async function warnOfPackaged(api: Api): Promise<void> {
  // The scheduler's word on a pod can be older than the readiness of the nodes.
  const isUnplaced = ({ pods }: Workloads): boolean => packagedPods(pods).some(({ spec }) => !spec.nodeName);
  const isSettled = (found: Workloads): boolean => !isUndecided(found) && !isUnplaced(found);
  const problems = brokenPackaged(await pollFor(SETTLING_SECONDS, () => readPackaged(api), isSettled));
  for (const { message, cause } of problems) progress("cluster", `warning: ${message}. ${cause}`);
}

/** A new release has new images, which a node lacks until its own upgrade. So only the last node to upgrade looks. */
export async function warnOnceAllRun(peers: Peers, version: string): Promise<void> {
  if (runOf(peers).isAnyInTurn) return;
  const api = await readyServer(peers);
  if (api && (await api.nodes()).every((node) => releaseOf(node) === version)) await warnOfPackaged(api);
}
