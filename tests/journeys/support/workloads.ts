// What a cluster's users keep in it, and what an upgrade, a removal or a restore must therefore respect.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { eventually, type Lab } from "../../lab/harness";
import { deployment, get } from "./cluster";

/** For the Deployment `web`. */
export const budget = (minAvailable: number) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name: "keep-web", namespace: "default" },
  spec: { minAvailable, selector: { matchLabels: { app: "web" } } },
});

const NODE_PORT = 30080;

/** The Deployment `web` as two web servers, with a Service on a port of every node. */
export function webServers() {
  const web = deployment("web", 2, { terminationGracePeriodSeconds: 4 });
  const { spec } = web.spec.template;
  Object.assign(spec.containers[0], {
    command: ["sh", "-c", "echo served >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"],
    // As any real workload must, it goes on serving until kube-proxy has heard that it is leaving.
    lifecycle: { preStop: { sleep: { seconds: 3 } } },
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 10 },
  });
  const ports = [{ port: 8080, nodePort: NODE_PORT }];
  const service = { type: "NodePort", selector: { app: "web" }, ports };
  return [web, { apiVersion: "v1", kind: "Service", metadata: web.metadata, spec: service }];
}

const localVolume = (node: string) => ({
  apiVersion: "v1",
  kind: "List",
  items: [
    {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: "disk" },
      spec: {
        capacity: { storage: "1Gi" },
        accessModes: ["ReadWriteOnce"],
        local: { path: "/srv" },
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [
              { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [node] }] },
            ],
          },
        },
      },
    },
    {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "photos" },
      spec: {
        volumeName: "disk",
        storageClassName: "",
        accessModes: ["ReadWriteOnce"],
        resources: { requests: { storage: "1Gi" } },
      },
    },
  ],
});

/** Binds the claim `default/photos` to a folder of the node. */
export async function bindLocalVolume(lab: Lab, node: string) {
  await lab.kubectl("apply", "-f", "-", { stdin: JSON.stringify(localVolume(node)) });
  await eventually(async () => expect((await get(lab, "pv", "disk")).status.phase).toBe("Bound"));
}

/** Stays the same for as long as it is the same cluster, with the same Deployment `web`. */
export async function identity(lab: Lab) {
  const ca = "jsonpath={.clusters[0].cluster.certificate-authority-data}";
  return {
    uid: (await get(lab, "namespace", "kube-system")).metadata.uid,
    workload: (await get(lab, "deployment", "web")).metadata.uid,
    ca: await lab.kubectl("config", "view", "--raw", "-o", ca),
  };
}

export async function cordoned(lab: Lab) {
  return (await get(lab, "nodes")).items.filter(({ spec }) => spec.unschedulable).map(({ metadata }) => metadata.name);
}

/**
 * Reads `web` and writes through these servers without pause, and with `fetches` also asks `webServers` for its page.
 * The function that it returns stops it, and gives its rounds.
 */
export async function startProbe(lab: Lab, servers: string[], { fetches = false } = {}) {
  const kubeconfig = join(lab.scratch, "kubeconfig");
  await writeFile(kubeconfig, await lab.kubectl("config", "view", "--raw"));
  const addresses = await Promise.all(servers.map((node) => lab.address(node)));
  const port = String(fetches ? NODE_PORT : 0);
  const probe = lab.spawn("node", join(import.meta.dirname, "probe.mjs"), kubeconfig, port, ...addresses);
  await eventually(() => expect(probe.output()).toContain("probe-0"));
  return async () => {
    const lines = (await probe.stop()).stdout.trim().split("\n");
    return lines.map((line) => JSON.parse(line));
  };
}
