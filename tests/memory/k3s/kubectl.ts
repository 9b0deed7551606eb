// `k3s kubectl`, for what the product asks of the API.
import type { Call } from "../shell/command";
import { fromBytes, NotModelled, Options, toBytes } from "../shell/command";
import { balancedServer } from "./agent";
import { readKubeconfig } from "./certificates";
import type { Datastore, Volume } from "./datastore";
import { ADMIN_KUBECONFIG } from "./disk";
import { drain } from "./drain";
import { BALANCER_URL } from "./kubelet";
import { leaseNamed, LEASES, storeLease } from "./leases";
import { ApiError, nodeNamed, patchNode } from "./nodes";
import type { K3sProcess } from "./process";

const OPTIONS = `kubeconfig= request-timeout= server= token= insecure-skip-tls-verify raw= f= o= output= type= p= n= namespace=
ignore-not-found wait ignore-daemonsets timeout= delete-emptydir-data force grace-period= pod-selector=`;

class NoConnection extends Error {}

function connect({ host, env, path }: Call, options: Options): K3sProcess {
  const file = options.get("kubeconfig") ?? env.KUBECONFIG ?? ADMIN_KUBECONFIG;
  const text = host.files.readIfThere(path(file));
  if (text === undefined) throw new NoConnection(`error: stat ${file}: no such file or directory`);
  const config = readKubeconfig(text);
  const url = options.get("server") ?? config.url ?? "http://localhost:8080";
  const local = host.network.processOn(host);
  const isBalanced = url === BALANCER_URL && local?.role === "agent";
  const server = isBalanced ? balancedServer(local) : host.network.serverAt(url, host);
  if (!server) {
    const place = new URL(url).host;
    throw new NoConnection(
      `The connection to the server ${place} was refused - did you specify the right host or port?`,
    );
  }
  if (server.identity !== config.identity && !options.has("insecure-skip-tls-verify"))
    throw new NoConnection("Unable to connect to the server: x509: certificate signed by unknown authority");
  return server;
}

function datastoreOf({ up, isServing, datastore }: K3sProcess): Datastore {
  if (!up || !datastore) throw new ApiError("ServiceUnavailable", "apiserver not ready");
  if (!isServing) throw new ApiError("InternalError", "etcdserver: request timed out");
  return datastore;
}

function memberList({ datastore, network }: K3sProcess): object {
  if (datastore?.kind !== "etcd") throw new ApiError("BadRequest", "etcd datastore disabled");
  if (!network.hasQuorum(datastore))
    throw new ApiError("InternalError", "failed to get etcd MemberList: context deadline exceeded");
  return { members: datastore.members.map(({ name, isLearner }) => ({ name, ...(isLearner && { isLearner }) })) };
}

function volumeObject({ namespace, claim, node }: Volume): object {
  const term = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [node] }] };
  const spec = { claimRef: { namespace, name: claim }, nodeAffinity: { required: { nodeSelectorTerms: [term] } } };
  return { spec, status: { phase: "Bound" } };
}

function read(server: K3sProcess, request: string): object | string {
  const [path, label] = request.split(/(?<=^\/api\/v1\/nodes)\?labelSelector=(?=[\w./-]+$)/);
  if (path === "/ping") return "pong";
  if (path === "/db/info") return memberList(server);
  const datastore = datastoreOf(server);
  const { nodes, leases, budgets, volumes } = datastore.objects;
  const name = path.slice(path.lastIndexOf("/") + 1);
  switch (path) {
    case "/readyz":
      return "ok";
    case "/api/v1/nodes":
      return {
        items: Object.keys(nodes)
          .sort()
          .map((key) => nodes[key])
          .filter(({ metadata }) => !label || label in metadata.labels),
      };
    case `/api/v1/nodes/${name}`:
      return nodeNamed(datastore, name);
    case "/apis/apps/v1/daemonsets":
    case "/apis/apps/v1/deployments":
    case "/apis/apps/v1/statefulsets":
    case "/apis/apps/v1/namespaces/kube-system/deployments":
      return { items: [] };
    case "/api/v1/persistentvolumes":
      return { items: volumes.map(volumeObject) };
    case "/apis/policy/v1/poddisruptionbudgets":
      return {
        items: budgets.map(({ namespace, name, disruptionsAllowed }) => ({
          metadata: { namespace, name },
          status: { disruptionsAllowed },
        })),
      };
    case `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`:
      if (!leases[name]) throw new ApiError("NotFound", `leases.coordination.k8s.io "${name}" not found`);
      return { spec: { renewTime: new Date(leases[name]).toISOString() } };
    case `${LEASES}/${name}`:
      return leaseNamed(datastore, name);
    default:
      throw new NotModelled(`the API's ${path}`);
  }
}

function remove(datastore: Datastore, kind: string, name: string, options: Options): void {
  const { nodes, passwords } = datastore.objects;
  const owner = name.replace(/\.node-password\.k3s$/, "");
  const isPassword = kind === "secret" && owner !== name && options.get("namespace") === "kube-system";
  if (options.get("wait") !== "false" || (kind !== "node" && !isPassword))
    throw new NotModelled(`deleting the ${kind} ${name} in this way`);
  if (!(isPassword ? passwords[owner] : nodes[name])) {
    if (options.has("ignore-not-found")) return;
    throw new ApiError("NotFound", `${kind}s "${name}" not found`);
  }
  if (isPassword) delete passwords[owner];
  else nodeNamed(datastore, name).metadata.deletionTimestamp ??= new Date().toISOString();
}

function run(call: Call, options: Options): number | void {
  const server = connect(call, options);
  const [verb, kind = "", name = ""] = options.operands;
  const listed = options.get("o") === "json" && !name ? { pv: "persistentvolumes", nodes: "nodes" }[kind] : undefined;
  const path = options.get("raw") ?? (listed && `/api/v1/${listed}`);
  if (verb === "get" && path) {
    const answer = read(server, path);
    return call.out(typeof answer === "string" ? answer : toBytes(JSON.stringify(answer)));
  }
  if ((verb === "create" || verb === "replace") && path && options.get("f") === "-") {
    const stored = storeLease(datastoreOf(server), verb, path, JSON.parse(fromBytes(call.read())));
    return call.out(toBytes(JSON.stringify(stored)));
  }
  // There are no addons.
  if (verb === "get" && kind === "deployment/coredns" && options.has("ignore-not-found"))
    return void datastoreOf(server);
  if (verb === "patch" && kind === "node" && options.get("type") === "merge") {
    patchNode(server.network, datastoreOf(server), name, JSON.parse(fromBytes(options.get("p") ?? "")));
    return call.out(`node/${name} patched\n`);
  }
  if (verb === "delete") return remove(datastoreOf(server), kind, name, options);
  if (verb === "drain") return drain(call, datastoreOf(server), kind, options);
  throw new NotModelled(`kubectl ${call.args.join(" ")}`);
}

export function kubectl(call: Call): number | void {
  try {
    return run(call, new Options("kubectl", call.args, OPTIONS));
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof NoConnection)) throw error;
    call.err(`${error.message}\n`);
    return 1;
  }
}
