import { expect } from "vitest";
import type { Lab, Result, Snapshot } from "../../lab/harness";
import { differences } from "../../lab/harness";

export async function eachNode<T>(names: string[], work: (node: string) => Promise<T>) {
  return Object.fromEntries(await Promise.all(names.map(async (node) => [node, await work(node)] as const)));
}

export function snapshots(lab: Lab, names = lab.nodes) {
  return eachNode(names, (node) => lab.snapshot(node));
}

export async function expectRestored(lab: Lab, before: Record<string, Snapshot>, names = Object.keys(before)) {
  const found = await eachNode(names, async (node) => differences(before[node], await lab.snapshot(node)));
  expect(found).toEqual(await eachNode(names, async () => []));
}

export async function get(lab: Lab, ...what: string[]) {
  return JSON.parse(await lab.kubectl("get", ...what, "-o", "json"));
}

export async function readyNodes(lab: Lab) {
  const isReady = ({ status }) => status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
  return (await get(lab, "nodes")).items
    .filter(isReady)
    .map(({ metadata }) => metadata.name)
    .sort();
}

/** Changes whenever k3s restarts on the node. */
export function invocation(lab: Lab, node: string) {
  return lab.exec(node, "systemctl show -p InvocationID --value k3s k3s-agent");
}

/** The steps of a preview that change something, as `op Type name`. */
export async function previewed(lab: Lab, ...extra: string[]) {
  const { stdout, output, code } = await lab.pulumi("preview", "--json", ...extra);
  if (code !== 0) throw new Error(output);
  const changing = JSON.parse(stdout).steps.filter(({ op }) => op !== "same");
  return changing.map(({ op, urn }) => `${op} ${urn.split(/:+/).slice(-2).join(" ")}`).sort();
}

/** Runs `pulumi up`, which must fail, and gives what it printed. */
export async function failedUp(lab: Lab, ...extra: string[]) {
  const { code, output } = await lab.pulumi("up", "--yes", "--skip-preview", ...extra);
  expect(code, output).not.toBe(0);
  return output;
}

export function deployment(name: string, replicas: number, pod: object = {}) {
  const container = { name, image: "docker.io/library/busybox:1.37", command: ["sleep", "86400"] };
  const spec = { containers: [container], terminationGracePeriodSeconds: 1, ...pod };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace: "default" },
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec },
    },
  };
}

/** The Nodes' names of etcd's members, as one server sees them. */
export async function etcdMembers(lab: Lab, server: string) {
  const { members } = JSON.parse(await lab.exec(server, "HOME=/tmp k3s kubectl get --raw /db/info"));
  return members.map(({ name }) => name.replace(/-\w{8}$/, "")).sort();
}

/** Runs the `k3s-pulumi` command. */
export function cli(lab: Lab, ...args: string[]) {
  return lab.run("node", "dist/cli/main.js", ...args, { env: { K3S_SNAPSHOT_PASSPHRASE: "open sesame" } });
}

export async function succeeds(run: Promise<Result>) {
  const { code, output } = await run;
  expect(code, output).toBe(0);
  return output;
}

/** Replaces machines by blank ones, and pins their new host keys. */
export async function rebuild(lab: Lab, ...names: string[]) {
  for (const node of names) await lab.wipe(node);
  const keys = await eachNode(names, (node) => lab.hostKey(node));
  await lab.configure((config) => names.forEach((node) => (config.nodes[node].ssh = { hostKey: keys[node] })));
}

/** An orderly shutdown otherwise waits 90 s for the containers' shims, which ignore SIGTERM. */
export function shortenShutdown(lab: Lab, names = lab.nodes) {
  const script = "echo DefaultTimeoutStopSec=10s >>/etc/systemd/system.conf && systemctl daemon-reexec";
  return eachNode(names, (node) => lab.exec(node, script));
}
