// What `verify` puts in the cluster, all in a namespace of its own: a pod on each node, and a Service before them.
import { randomBytes } from "node:crypto";
import * as z from "zod";
import { pollFor } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import { kubectl, lastLine } from "../../kubernetes/api";
import { listOf } from "../../kubernetes/objects";
import type { KubePod } from "../../kubernetes/workloads";
import { isPodReady, kubePod, whyStuck } from "../../kubernetes/workloads";
import type { Result } from "../../ssh/connection";
import { lines, sh } from "../../ssh/shell";

const LABEL = "k3s-pulumi/verify";
export const PORT = 8080;
/** What a probe logs, and what it answers with. */
export const GREETING = "k3s-pulumi-probe";
export const START_SECONDS = 60;
const AT_ONCE = 10;
const CALL_SECONDS = 90;
const REMOVAL_SECONDS = 30;

const SERVE = `echo ${GREETING} | tee /tmp/index.html; head -c 65536 /dev/zero >/tmp/large; exec httpd -f -p ${PORT} -h /tmp`;

export function probePod(name: string, image: string, spec: object, labels: object = {}): object {
  const container = {
    name: "probe",
    image,
    imagePullPolicy: "IfNotPresent",
    command: ["sh", "-c", SERVE],
    // ping needs a raw socket.
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"], add: ["NET_RAW"] } },
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, labels },
    spec: {
      containers: [container],
      serviceAccountName: "probe",
      automountServiceAccountToken: false,
      tolerations: [{ operator: "Exists" }],
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 0,
      // After a run that was killed, the pods end by themselves.
      activeDeadlineSeconds: 3600,
      ...spec,
    },
  };
}

const named = z.object({ metadata: z.object({ name: z.string(), deletionTimestamp: z.string().optional() }) });
const event = z.object({ involvedObject: z.object({ name: z.string().default("") }), message: z.string().default("") });
const volume = named.extend({
  spec: z.object({ claimRef: z.object({ namespace: z.string(), uid: z.string().optional() }).optional() }),
});

export class Probes {
  readonly namespace = `k3s-pulumi-verify-${randomBytes(3).toString("hex")}`;
  readonly #path = `/api/v1/namespaces/${this.namespace}`;

  constructor(
    readonly api: Api,
    readonly image: string,
    private readonly signal?: AbortSignal,
  ) {}

  /** Gives the API's objection, if it has one. */
  async create(...items: object[]): Promise<string | undefined> {
    this.signal?.throwIfAborted();
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    const args = ["create", `--namespace=${this.namespace}`, "--validate=false", "--filename=-"];
    const result = await this.api.attempt("creating verify's objects", args, { input });
    return result.status === 0 ? undefined : lastLine(result);
  }

  /** The pods are given their nodes by name, so a cordon does not keep them off. */
  start(nodeNames: string[]): Promise<string | undefined> {
    const labels = { [LABEL]: "true", "pod-security.kubernetes.io/enforce": "privileged" };
    const selector = { app: "probe" };
    const service = { selector, ports: [{ port: PORT }], ipFamilyPolicy: "PreferDualStack" };
    return this.create(
      { apiVersion: "v1", kind: "Namespace", metadata: { name: this.namespace, labels } },
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "probe" } },
      { apiVersion: "v1", kind: "Service", metadata: { name: "probe" }, spec: service },
      ...nodeNames.map((nodeName, index) => probePod(`probe-${index}`, this.image, { nodeName }, selector)),
    );
  }

  get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    this.signal?.throwIfAborted();
    return this.api.get(`${this.#path}${path}`, schema);
  }

  /** Once each of them runs or has shown why it cannot. */
  pods(): Promise<KubePod[]> {
    const isDecided = (pod: KubePod): boolean => isPodReady(pod) || pod.status.phase === "Failed" || !!whyStuck(pod);
    const look = (): Promise<KubePod[]> => this.get("/pods?labelSelector=app%3Dprobe", listOf(kubePod));
    return pollFor(START_SECONDS, look, (pods) => pods.every(isDecided));
  }

  async serviceAddresses(): Promise<string[]> {
    const service = z.object({ spec: z.object({ clusterIPs: z.array(z.string()) }) });
    return (await this.get("/services/probe", service)).spec.clusterIPs;
  }

  /** By object, the last warning about it. */
  async warnings(): Promise<Map<string, string>> {
    const events = await this.get("/events?fieldSelector=type%3DWarning", listOf(event));
    return new Map(events.map(({ involvedObject, message }) => [involvedObject.name, message]));
  }

  /** Whether another run has taken them for the leftovers of a killed one. */
  async wereRemoved(): Promise<boolean> {
    const namespaces = await probeNamespaces(this.api);
    return !namespaces.some(({ metadata }) => metadata.name === this.namespace && !metadata.deletionTimestamp);
  }

  /** Runs kubectl commands side by side, since each may spend many seconds on waiting for packets that never come. */
  async together(step: string, commands: string[][]): Promise<Result[]> {
    const { machine } = this.api;
    const results: Result[] = [];
    for (let first = 0; first < commands.length; first += AT_ONCE) {
      this.signal?.throwIfAborted();
      const jobs = commands.slice(first, first + AT_ONCE).map((args, index) => {
        const command = kubectl(machine, [`--namespace=${this.namespace}`, ...args]);
        return sh`(set +e; said=$(timeout ${CALL_SECONDS} env ${command} 2>&1 </dev/null)
echo ${first + index} $? "$(printf %s "$said" | tail -c 2500 | base64 | tr -d '\n')") &`;
      });
      const printed = await machine.run(step, lines(...jobs, sh`wait`), CALL_SECONDS + 30);
      for (const [, index, status, encoded = ""] of printed.matchAll(/^(\d+) (\d+) (.*)$/gm)) {
        const said = Buffer.from(encoded, "base64").toString();
        results[Number(index)] = { status: Number(status), stdout: said, stderr: said };
      }
    }
    return results;
  }
}

function probeNamespaces(api: Api): Promise<z.output<typeof named>[]> {
  return api.get(`/api/v1/namespaces?labelSelector=${encodeURIComponent(LABEL)}`, listOf(named));
}

/** A storage class may retain its volumes. Only one that was made for our claim is named after it. */
async function dropVolumes(api: Api, namespaces: string[]): Promise<void> {
  const patch = JSON.stringify({ spec: { persistentVolumeReclaimPolicy: "Delete" } });
  for (const { metadata, spec } of await api.get("/api/v1/persistentvolumes", listOf(volume))) {
    if (spec.claimRef && namespaces.includes(spec.claimRef.namespace) && metadata.name === `pvc-${spec.claimRef.uid}`)
      await api.attempt("releasing verify's volume", ["patch", "pv", metadata.name, "--type=merge", "-p", patch]);
  }
}

/** Removes what any run has made. Gives the namespaces that Kubernetes has not finished with. */
export async function removeProbes(api: Api, seconds = REMOVAL_SECONDS): Promise<string[]> {
  const look = async (): Promise<string[]> => (await probeNamespaces(api)).map(({ metadata }) => metadata.name);
  const namespaces = await look();
  if (namespaces.length === 0) return [];
  await dropVolumes(api, namespaces);
  const step = "removing verify's objects";
  await api.kubectl(step, ["delete", "namespace", ...namespaces, "--wait=false", "--ignore-not-found"]);
  // A broken cluster may never finish with a namespace, and a dead node never confirms that its pod has ended.
  const contents = ["delete", "pods,services,persistentvolumeclaims", "--all", "--force", "--wait=false"];
  for (const namespace of namespaces) await api.attempt(step, [...contents, `--namespace=${namespace}`]);
  return pollFor(seconds, look, (left) => left.length === 0);
}
