// The cluster's API, reached by k3s's own kubectl on a server, so that SSH is all that the operator needs.
import type * as z from "zod";
import { ADMIN_KUBECONFIG, BINARY } from "../k3s/layout";
import { standingOf } from "../k3s/standing";
import { ledgerOf } from "../ledger/ledger";
import type { Machine } from "../remote/machine";
import { connect, connectIfThere } from "../remote/pool";
import type { Result } from "../remote/root-shell";
import type { Script } from "../remote/shell";
import { emit, sh } from "../remote/shell";
import type { Target } from "../remote/target";
import { Failure } from "../report";
import { waitUntil } from "../wait";
import type { Claim } from "./node-identity";
import { claimMemo, claimOf } from "./node-identity";
import type { KubeNode, Member } from "./objects";
import { kubeNode, listOf, memberList } from "./objects";
import type { Peers } from "./peers";

/** kubectl keeps a cache in its home, so it gets one that cannot exist. */
export function kubectl(args: string[], kubeconfig = ADMIN_KUBECONFIG): Script {
  return sh`HOME=/proc/none ${BINARY} kubectl ${`--kubeconfig=${kubeconfig}`} ${args}`;
}

export const kubeletKubeconfig = (dataDir: string): string => `${dataDir}/agent/kubelet.kubeconfig`;

/** A Node as its own kubelet sees it; nothing while the API is away. */
export async function askOwnNode(machine: Machine, nodeName: string, dataDir: string): Promise<KubeNode | undefined> {
  const get = kubectl(
    ["get", "--raw", `/api/v1/nodes/${nodeName}`, "--request-timeout=5s"],
    kubeletKubeconfig(dataDir),
  );
  const { status, stdout } = await machine.attempt("asking for the Node", get);
  return status === 0 ? kubeNode.parse(JSON.parse(stdout)) : undefined;
}

export const lastLine = ({ stderr, status }: Result): string =>
  stderr.trim().split("\n").at(-1) || `exit status ${status}`;

/** What the API says while etcd elects a leader or a server restarts. */
const PASSING =
  /etcdserver|connection refused|was refused|EOF|timeout|deadline|unable to handle|ServiceUnavailable|InternalError|not ready/i;
const PATIENCE_SECONDS = 60;

interface CallOptions {
  input?: string;
  /** For a command that waits by itself, and so gets no request timeout. */
  seconds?: number;
}

export class Api {
  constructor(
    readonly machine: Machine,
    readonly claim: Claim,
    private readonly kubeconfig?: string,
  ) {}

  /** One try, with its result whatever the status. */
  attempt(step: string, args: string[], { input, seconds }: CallOptions = {}): Promise<Result> {
    const command = kubectl(seconds ? args : ["--request-timeout=10s", ...args], this.kubeconfig);
    return this.machine.attempt(
      step,
      input === undefined ? command : sh`${emit(input)} | ${command}`,
      (seconds ?? 0) + 120,
    );
  }

  /** Gives the output, trying again through errors that pass. */
  async kubectl(step: string, args: string[], options?: CallOptions): Promise<string> {
    return this.machine.outputOf(step, await this.#patiently(step, args, options));
  }

  async get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    return schema.parse(JSON.parse(await this.kubectl(`reading ${path}`, ["get", "--raw", path])));
  }

  nodes(): Promise<KubeNode[]> {
    return this.get("/api/v1/nodes", listOf(kubeNode));
  }

  async node(name: string): Promise<KubeNode | undefined> {
    const step = `reading the Node ${name}`;
    const result = await this.#patiently(step, ["get", "--raw", `/api/v1/nodes/${name}`]);
    return /NotFound|not found/.test(result.stderr)
      ? undefined
      : kubeNode.parse(JSON.parse(this.machine.outputOf(step, result)));
  }

  /** k3s gives the list to a certificate only on loopback, where its kubeconfig does not point under `bind-address`. */
  async members(): Promise<Member[]> {
    const server = await this.machine.run("reading the kubeconfig", sh`grep -m 1 'server:' ${ADMIN_KUBECONFIG}`);
    const [, host, port] = /https:\/\/(.+):(\d+)/.exec(server) ?? [];
    const loopback = host === "127.0.0.1" || host === "[::1]" ? [] : [`--server=https://localhost:${port}`];
    return memberList.parse(
      JSON.parse(await this.kubectl("listing etcd's members", ["get", "--raw", "/db/info", ...loopback])),
    );
  }

  async patchNode(name: string, patch: object): Promise<void> {
    await this.kubectl(`updating the Node ${name}`, patchArguments(name, patch));
  }

  /** Gives the reason when it fails. */
  async tryPatchNode(name: string, patch: object): Promise<string | undefined> {
    const result = await this.attempt(`updating the Node ${name}`, patchArguments(name, patch));
    return result.status === 0 ? undefined : lastLine(result);
  }

  /** Why this server's API is not ready, which takes in its etcd member having a leader. */
  async obstacle(): Promise<string | undefined> {
    const result = await this.attempt("asking the API", ["get", "--raw", "/readyz"]);
    return result.status === 0
      ? undefined
      : `${this.machine.name}'s API is not ready (${lastLine(result).slice(0, 200)})`;
  }

  async #patiently(step: string, args: string[], options?: CallOptions): Promise<Result> {
    let result!: Result;
    await waitUntil({ node: this.machine.name, what: `the API (${step})`, seconds: PATIENCE_SECONDS }, async () => {
      result = await this.attempt(step, args, options);
      return result.status !== 0 && !options?.seconds && PASSING.test(result.stderr) ? lastLine(result) : undefined;
    });
    return result;
  }
}

function patchArguments(name: string, patch: object): string[] {
  return ["patch", "node", name, "--type", "merge", "-p", JSON.stringify(patch)];
}

/** A server that answers over SSH and is this cluster's node. Its k3s may be in any state. */
export async function reachServer(server: Target): Promise<Api | undefined> {
  const machine = server.paused ? undefined : await connectIfThere(server);
  const claim = machine && claimMemo.read(await ledgerOf(machine));
  return claim?.cluster === server.cluster && machine ? new Api(machine, claim) : undefined;
}

async function search(peers: Peers, except: string | undefined): Promise<Api> {
  if (peers.loneAgent) {
    const machine = await connect(peers.loneAgent);
    return new Api(machine, await claimOf(machine), kubeletKubeconfig(peers.dataDir));
  }
  const servers = peers.servers.filter((server) => server.name !== except);
  let found: Api | undefined;
  const explain = (): string => "Start the servers, or run `pulumi up --refresh` to have them started.";
  await waitUntil(
    { node: except ?? "cluster", what: "a server's API", seconds: peers.startTimeout, explain },
    async () => {
      const obstacles: string[] = [];
      let mayHoldCluster = false;
      for (const server of servers) {
        const api = await reachServer(server);
        const obstacle = api ? await api.obstacle() : `${server.name} does not answer`;
        if (!obstacle) return void (found = api);
        obstacles.push(obstacle);
        const standing = api && (await standingOf(api.machine, "server", peers.dataDir));
        mayHoldCluster ||=
          !standing || standing.unit.running || standing.data !== undefined || (!peers.etcd && standing.unit.exists);
      }
      if (mayHoldCluster) return obstacles.join("; ");
      throw new Failure(
        "No listed server holds the cluster's data any more, and a new cluster is never founded silently. Bring it " +
          "back from a snapshot with `k3s-pulumi restore`, or start over with `pulumi destroy` and `pulumi up`.",
      );
    },
  );
  return found as Api;
}

const searches = new Map<string, Promise<Api>>();

/** A server whose API is ready, waiting for one if need be. Nodes that ask together share one search. */
export function findApi(peers: Peers, { except }: { except?: string } = {}): Promise<Api> {
  const excluded = peers.servers.some((server) => server.name === except) ? except : undefined;
  const key = `${peers.cluster}/${excluded}`;
  const found = searches.get(key) ?? search(peers, excluded).finally(() => searches.delete(key));
  searches.set(key, found);
  return found;
}
