import { claimOf } from "../../providers/host/claim/claim";
import { expiryOf, leafCertificate } from "../../providers/host/k3s/certificates";
import { hostNetwork } from "../../providers/host/k3s/flannel";
import { dataDirOf } from "../../providers/host/k3s/settings";
import { k3sStateOf } from "../../providers/host/k3s/state";
import { Api } from "../../providers/kubernetes/api";
import type { KubeNode, Member } from "../../providers/kubernetes/objects";
import { isReady } from "../../providers/kubernetes/objects";
import { brokenPackaged, readPackaged } from "../../providers/procedures/verify/addons";
import { brokenFlannelLink, wrongInterface } from "../../providers/procedures/verify/nodes";
import { connectIfThere } from "../../providers/ssh/pool";
import type { StackNode } from "../stack-nodes";
import { readyServer } from "../stack-nodes";

export interface Report {
  text: string;
  ok: boolean;
}

interface Row {
  cells: string[];
  ok: boolean;
  /** What the table has no column for. */
  remarks?: string[];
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

async function rowOf(entry: StackNode, nodes: KubeNode[], members: Member[]): Promise<Row> {
  const { node, role, datastore } = entry;
  const machine = node.paused ? undefined : await connectIfThere(node);
  if (!machine) return { cells: [node.name, role, node.paused ? "paused" : "unreachable"], ok: Boolean(node.paused) };

  const dataDir = dataDirOf(entry);
  const [claim, { unit }, pem, network] = await Promise.all([
    claimOf(machine),
    k3sStateOf(machine, role, dataDir),
    leafCertificate(machine, role, dataDir),
    hostNetwork(machine),
  ]);
  const live = nodes.find(({ metadata }) => metadata.name === claim.nodeName);
  const votes = members.some(({ nodeName, isLearner }) => nodeName === claim.nodeName && !isLearner);
  const etcd =
    datastore !== "etcd" ? "-" : votes && !(await new Api(machine, claim).obstacle()) ? "healthy" : "unhealthy";
  const status = live
    ? `${isReady(live) ? "Ready" : "NotReady"}${live.spec.unschedulable ? ",cordoned" : ""}`
    : "unknown";
  const until = pem ? expiryOf(pem).toISOString().slice(0, 10) : "-";
  const seen = { name: node.name, live, network };
  const overlay = unit.running && isReady(live) ? brokenFlannelLink(seen) : undefined;
  const stray = "flannel-iface" in entry.config ? undefined : wrongInterface(seen, nodes);
  return {
    remarks: [overlay ?? [], stray ? `Warning: ${stray}` : []].flat(),
    cells: [
      node.name,
      role,
      unit.running ? "running" : "down",
      status,
      live?.status.nodeInfo?.kubeletVersion ?? "-",
      etcd,
      until,
    ],
    ok: unit.running && isReady(live) && etcd !== "unhealthy" && !overlay,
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
  const addons = ready ? brokenPackaged(await readPackaged(ready.api)) : [];
  const remarks = [
    ...rows.flatMap((row) => row.remarks ?? []),
    ...addons.map(({ message, cause }) => `${message}. ${cause}`),
  ];
  return {
    text: [table([HEADINGS, ...rows.map(({ cells }) => cells)]), summary, remarks.join("\n")]
      .filter(Boolean)
      .join("\n\n"),
    ok: rows.every(({ ok }) => ok) && addons.length === 0,
  };
}
