// The cluster's API, reached by k3s's own kubectl on a server, so that SSH is all that the user needs.
import type * as z from "zod";
import { waitUntil } from "../common/wait";
import type { Claim } from "../host/claim/claim";
import { ADMIN_KUBECONFIG, k3s } from "../host/k3s/paths";
import type { Result } from "../ssh/connection";
import type { Machine } from "../ssh/machine";
import type { Script } from "../ssh/shell";
import { emit, sh } from "../ssh/shell";
import type { KubeNode, Member } from "./objects";
import { kubeNode, listOf, memberList, withNodeNames } from "./objects";

/** kubectl keeps a cache in its home, so it gets one that cannot exist. */
export function kubectl(
  machine: Machine,
  args: string[],
  kubeconfig = ADMIN_KUBECONFIG,
  binary: Script = k3s(machine),
): Script {
  return sh`HOME=/proc/none ${binary} kubectl ${`--kubeconfig=${kubeconfig}`} ${args}`;
}

export const kubeletKubeconfig = (dataDir: string): string => `${dataDir}/agent/kubelet.kubeconfig`;

/** A Node as its own kubelet sees it; nothing while the API is away. */
export async function askOwnNode(
  machine: Machine,
  nodeName: string,
  dataDir: string,
  binary?: Script,
): Promise<KubeNode | undefined> {
  const get = kubectl(
    machine,
    ["get", "--raw", `/api/v1/nodes/${nodeName}`, "--request-timeout=5s"],
    kubeletKubeconfig(dataDir),
    binary,
  );
  const { status, stdout } = await machine.attempt("asking for the Node", get);
  return status === 0 ? kubeNode.parse(JSON.parse(stdout)) : undefined;
}

/** k3s logs before it runs kubectl, and with `debug` that takes in the whole command line. */
function withoutK3sLog(stderr: string): string {
  return stderr.replace(/^time="[^"]*" level=(trace|debug|info|warning) .*\n?/gm, "");
}

export const lastLine = ({ stderr, status }: Result): string =>
  withoutK3sLog(stderr).trim().split("\n").at(-1) || `exit status ${status}`;

const isNotFound = ({ status, stderr }: Result): boolean => status !== 0 && /\(NotFound\)/.test(stderr);

/** What the API says while etcd elects a leader or a server restarts. */
const PASSING =
  /etcdserver|connection refused|was refused|EOF|timeout|deadline|unable to handle|ServiceUnavailable|InternalError|not ready/i;
const PATIENCE_SECONDS = 60;

interface CallOptions {
  input?: string;
  /** For a command that waits by itself, and so gets no request timeout. */
  seconds?: number;
  /** k3s lists etcd's members only on loopback, where its kubeconfig does not point under `bind-address`. */
  onLoopback?: boolean;
}

function viaLoopback(command: Script): Script {
  return sh`url=$(grep -m 1 'server:' ${ADMIN_KUBECONFIG})
case $url in *//127.0.0.1:* | *'//[::1]:'*) ${command} ;; *) ${command} "--server=https://localhost:\${url##*:}" ;; esac`;
}

export class Api {
  constructor(
    readonly machine: Machine,
    readonly claim: Claim,
    private readonly kubeconfig?: string,
    /** The URL of another server than the kubeconfig's. */
    private readonly server?: string,
  ) {}

  /** One try, with its result whatever the status. */
  async attempt(step: string, args: string[], { input, seconds, onLoopback }: CallOptions = {}): Promise<Result> {
    const options = [
      ...(this.server ? [`--server=${this.server}`] : []),
      ...(seconds ? [] : ["--request-timeout=10s"]),
    ];
    const command = kubectl(this.machine, [...options, ...args], this.kubeconfig);
    const fed = input === undefined ? command : sh`${emit(input)} | ${command}`;
    const script = onLoopback ? viaLoopback(fed) : fed;
    const result = await this.machine.attempt(step, script, (seconds ?? 0) + 120);
    return { ...result, stderr: withoutK3sLog(result.stderr) };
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

  /** Only the Nodes with this role, so that asking costs no more in a large cluster. */
  nodesWithRole(role: "control-plane" | "etcd"): Promise<KubeNode[]> {
    return this.get(`/api/v1/nodes?labelSelector=node-role.kubernetes.io/${role}`, listOf(kubeNode));
  }

  async node(name: string): Promise<KubeNode | undefined> {
    const step = `reading the Node ${name}`;
    const result = await this.#patiently(step, ["get", "--raw", `/api/v1/nodes/${name}`]);
    return isNotFound(result) ? undefined : kubeNode.parse(JSON.parse(this.machine.outputOf(step, result)));
  }

  async members(): Promise<Member[]> {
    const [listed, nodes] = await Promise.all([
      this.kubectl("listing etcd's members", ["get", "--raw", "/db/info"], { onLoopback: true }),
      this.nodesWithRole("etcd"),
    ]);
    return withNodeNames(memberList.parse(JSON.parse(listed)), nodes);
  }

  /** One try; nothing while etcd is down or has no quorum. */
  async membersIfUp(): Promise<Member[] | undefined> {
    const ask = kubectl(this.machine, ["get", "--raw", "/db/info", "--request-timeout=5s"]);
    const { status, stdout } = await this.machine.attempt("listing etcd's members", viaLoopback(ask));
    if (status !== 0) return undefined;
    const members = memberList.parse(JSON.parse(stdout));
    if (members.some(({ nodeName }) => nodeName === this.claim.nodeName)) return members;
    const own = await this.attempt("asking for the Node", ["get", "--raw", `/api/v1/nodes/${this.claim.nodeName}`]);
    return withNodeNames(members, own.status === 0 ? [kubeNode.parse(JSON.parse(own.stdout))] : []);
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
      // The error repeats the object's name, which may be any word.
      const isFinal = result.status === 0 || options?.seconds || isNotFound(result);
      return !isFinal && PASSING.test(result.stderr) ? lastLine(result) : undefined;
    });
    return result;
  }
}

function patchArguments(name: string, patch: object): string[] {
  return ["patch", "node", name, "--type", "merge", "-p", JSON.stringify(patch)];
}
