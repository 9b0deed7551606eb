// The checks of the API, its addresses and etcd. They need no pod.
import { once } from "node:events";
import { connect } from "node:tls";
import { isIP } from "node:net";
import { httpsUrl } from "../../../config/addresses";
import { messageOf } from "../../common/report";
import { linkWith } from "../../host/k3s/flannel";
import { ADMIN_KUBECONFIG } from "../../host/k3s/paths";
import { dataDirOf } from "../../host/k3s/settings";
import type { Api } from "../../kubernetes/api";
import { kubectl, kubeletKubeconfig, lastLine } from "../../kubernetes/api";
import type { KubeNode, Member } from "../../kubernetes/objects";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { NodeView } from "./nodes";
import type { Plan } from "./plan";
import type { Outcome, Problem } from "./result";
import { counted, failed, judged, onNodes, skipped, some } from "./result";

const TIMEOUT_SECONDS = 5;
const MOST_ASKERS = 3;

/** Why the API is not ready at the URL, as one node sees it. */
async function obstacleFrom({ listed, machine }: NodeView, url: string): Promise<string | undefined> {
  const kubeconfig = listed.role === "server" ? ADMIN_KUBECONFIG : kubeletKubeconfig(dataDirOf(listed));
  const args = [`--server=${url}`, `--request-timeout=${TIMEOUT_SECONDS}s`, "get", "--raw", "/readyz"];
  const result = await (machine as Machine).attempt(`asking ${url}`, kubectl(machine as Machine, args, kubeconfig));
  return result.status === 0 ? undefined : lastLine(result).slice(0, 200);
}

export interface Answer {
  name: string;
  obstacle?: string;
}

function askFrom(nodes: NodeView[], url: string): Promise<Answer[]> {
  const askers = nodes.filter(({ machine }) => machine).slice(0, MOST_ASKERS);
  return Promise.all(askers.map(async (node) => ({ name: node.name, obstacle: await obstacleFrom(node, url) })));
}

/** Why the cluster's certificate is not shown at the URL, as this machine sees it. */
async function obstacleFromHere(url: string, ca: string): Promise<string | undefined> {
  const { hostname, port } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, "");
  const socket = connect({ host, port: Number(port || 443), ca, servername: isIP(host) ? undefined : host });
  return once(socket, "secureConnect", { signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000) })
    .then(() => undefined, messageOf)
    .finally(() => socket.destroy());
}

/** An endpoint may be a public address that only its users reach, so it is tried from here when no node reaches it. */
export async function checkEndpoint({ apiEndpoint }: Plan, api: Api, nodes: NodeView[]): Promise<Outcome> {
  if (!apiEndpoint) return skipped("the stack has no output named apiEndpoint");
  const answers = await askFrom(nodes, apiEndpoint);
  if (answers.some(({ obstacle }) => !obstacle)) return judged([], `the API answers at ${apiEndpoint}`);
  const server = nodes.find(({ machine }) => machine === api.machine)?.listed ?? { config: {} };
  const ca = await api.machine.run("reading the CA", sh`cat ${dataDirOf(server)}/server/tls/server-ca.crt`);
  if (!(await obstacleFromHere(apiEndpoint, ca)))
    return judged([], `the API answers at ${apiEndpoint} from this machine, though not from the nodes`);
  const [{ name = "", obstacle = "" } = {}] = answers;
  return failed(`the API does not answer at ${apiEndpoint}`, `From ${name}: ${obstacle}`);
}

export function judgeVip(vip: string, holders: string[], answers: Answer[], addons: Problem[]): Outcome {
  const cutOff = answers.filter(({ obstacle }) => obstacle);
  const ofKubeVip = addons.map(({ message }) => message).filter((message) => message.includes("kube-vip"));
  const unheld = `No server holds the address. ${
    ofKubeVip.length > 0
      ? `The likely cause: ${some(ofKubeVip, "; ")}.`
      : "See: kubectl logs -n kube-system daemonset/kube-vip"
  }`;
  const cause =
    holders.length > 0 ? `The address is on ${some(holders)}. From ${cutOff[0]?.name}: ${cutOff[0]?.obstacle}` : unheld;
  const names = cutOff.map(({ name }) => name);
  const problems = onNodes(names, (from) => `the API does not answer at ${vip} from ${from}`, cause);
  return judged(problems, `the API answers at ${vip}${holders.length > 0 ? `, on ${some(holders)}` : ""}`);
}

export async function checkVip({ vip, apiPort }: Plan, nodes: NodeView[], addons: Problem[]): Promise<Outcome> {
  if (!vip) return skipped("k3s:network.vip is not set");
  const holders = nodes.filter(({ network }) => network && linkWith(network, vip));
  // A server always reaches an address of its own, so the others ask first.
  const askers = [...nodes.filter((node) => !holders.includes(node)), ...holders];
  const names = holders.map(({ name }) => name);
  return judgeVip(vip, names, await askFrom(askers, httpsUrl(vip, apiPort)), addons);
}

export function judgeServers(servers: Answer[]): Outcome {
  const problems = servers.flatMap(({ name, obstacle }) => (obstacle ? [{ nodes: [name], message: obstacle }] : []));
  return judged(problems, `the API is ready on ${counted(servers.length, "server")}`);
}

/** A server's API is ready only while its own etcd member answers and has a leader. */
export function judgeEtcd(members: Member[], servers: (Answer & { nodeName: string })[], nodes: KubeNode[]): Outcome {
  const problems = servers.flatMap(({ name, nodeName, obstacle }) => {
    const member = members.find((one) => one.nodeName === nodeName);
    const fault = !member ? "is not a member" : member.isLearner ? "does not vote yet" : obstacle && "is not healthy";
    return fault ? [{ nodes: [name], message: `${name} ${fault}`, cause: obstacle }] : [];
  });
  const strangers = members.filter(({ nodeName }) => !nodes.some(({ metadata }) => metadata.name === nodeName));
  const left = strangers.map(({ nodeName }) => ({
    nodes: [],
    message: `the member ${nodeName || "without a name"} has no Node`,
    cause: "It counts towards the quorum although it does not run. A join or a removal was probably cut off.",
  }));
  return judged([...problems, ...left], `${counted(servers.length, "member")} healthy`);
}
