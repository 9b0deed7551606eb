import { claimOf } from "../../providers/host/claim/claim";
import { expiryOf, leafCertificate } from "../../providers/host/k3s/certificates";
import { dataDirOf } from "../../providers/host/k3s/settings";
import { k3sStateOf } from "../../providers/host/k3s/state";
import { Api } from "../../providers/kubernetes/api";
import type { KubeNode, Member } from "../../providers/kubernetes/objects";
import { isReady } from "../../providers/kubernetes/objects";
import { connectIfThere } from "../../providers/ssh/pool";
import type { StackNode } from "../stack-nodes";
import { readyServer } from "../stack-nodes";

export interface Report {
  text: string;
  ok: boolean;
}

const HEADINGS = ["NODE", "ROLE", "K3S", "STATUS", "VERSION", "ETCD", "CERTIFICATE UNTIL"];

function table(rows: string[][]): string {
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

async function rowOf(
  entry: StackNode,
  nodes: KubeNode[],
  members: Member[],
): Promise<{ cells: string[]; ok: boolean }> {
  const { node, role, datastore } = entry;
  const machine = node.paused ? undefined : await connectIfThere(node);
  if (!machine) return { cells: [node.name, role, node.paused ? "paused" : "unreachable"], ok: Boolean(node.paused) };

  const dataDir = dataDirOf(entry);
  const [claim, { unit }, pem] = await Promise.all([
    claimOf(machine),
    k3sStateOf(machine, role, dataDir),
    leafCertificate(machine, role, dataDir),
  ]);
  const live = nodes.find(({ metadata }) => metadata.name === claim.nodeName);
  const votes = members.some(({ nodeName, isLearner }) => nodeName === claim.nodeName && !isLearner);
  const etcd =
    datastore !== "etcd" ? "-" : votes && !(await new Api(machine, claim).obstacle()) ? "healthy" : "unhealthy";
  const status = live
    ? `${isReady(live) ? "Ready" : "NotReady"}${live.spec.unschedulable ? ",cordoned" : ""}`
    : "unknown";
  const until = pem ? expiryOf(pem).toISOString().slice(0, 10) : "-";
  return {
    cells: [
      node.name,
      role,
      unit.running ? "running" : "down",
      status,
      live?.status.nodeInfo?.kubeletVersion ?? "-",
      etcd,
      until,
    ],
    ok: unit.running && isReady(live) && etcd !== "unhealthy",
  };
}

export async function healthReport(entries: StackNode[]): Promise<Report> {
  const ready = await readyServer(entries);
  const nodes = (await ready?.api.nodes()) ?? [];
  const members = ready?.server.datastore === "etcd" ? await ready.api.members() : [];
  const rows = await Promise.all(entries.map((entry) => rowOf(entry, nodes, members)));
  const summary = ready
    ? members.length > 0 && `etcd has ${members.length} member${members.length > 1 ? "s" : ""}.`
    : "No server's API is ready.";
  return {
    text: [table([HEADINGS, ...rows.map(({ cells }) => cells)]), summary].filter(Boolean).join("\n\n"),
    ok: rows.every(({ ok }) => ok),
  };
}
