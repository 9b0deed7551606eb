import { allReported, indent, redact } from "../../providers/common/report";
import { CONFIG_FILE, serviceOf } from "../../providers/host/k3s/paths";
import { hasJoined } from "../../providers/host/k3s/state";
import { UNITS } from "../../providers/host/os/systemd";
import { disagreements, flagChanges } from "../../providers/procedures/adoption/compare";
import { findLiveNode } from "../../providers/procedures/adoption/live";
import { connect } from "../../providers/ssh/pool";
import type { StackNode } from "../stack-nodes";
import { HIDDEN } from "../stack-nodes";
import type { Report } from "./health";

async function reportOn(entry: StackNode): Promise<Report> {
  const { name } = entry.node;
  const machine = await connect(entry.node);
  const live = await findLiveNode(machine);
  if (!live) {
    const ours =
      "is one of k3s-pulumi's nodes; with k3s:adopt, `up` takes it back, and restarts it only if its settings changed";
    return { text: `${name} ${(await hasJoined(machine)) ? ours : "has no k3s; `up` installs it"}`, ok: true };
  }
  // Secret flags cannot be compared here; `up` compares them before it changes anything.
  const config = Object.fromEntries(
    Object.entries(entry.config).map(([flag, value]) => [flag, value === HIDDEN ? (live.flags[flag] ?? value) : value]),
  );
  const refusals = disagreements(live, { ...entry, config, token: entry.token ?? live.token ?? "" });
  const written = [CONFIG_FILE, `${UNITS}/${serviceOf(entry.role)}`, ...Object.keys(entry.files)];
  const details = [
    ...refusals.map((refusal) => `refused: ${refusal}`),
    ...flagChanges(live.flags, config).map((change) => `flag ${change}`),
    ...Object.keys(live.env).map((variable) => `drops the variable ${variable}, unless the stack file sets it`),
    ...live.paths.map((path) => `moves aside ${path}`),
    ...written.map((path) => `writes ${path}`),
    "restarts k3s once, with no drain; pods keep running",
  ];
  const headline = `${name} runs k3s ${live.version} as the Node ${live.nodeName}, by ${live.unit}. Adopting it:`;
  return { text: redact(`${headline}\n${indent(details.join("\n"))}`), ok: refusals.length === 0 };
}

/** What `up` with `adopt` would do to each node. It only reads. */
export async function adoptionReport(entries: StackNode[]): Promise<Report> {
  const reports = await allReported(entries.map(reportOn));
  return { text: reports.map(({ text }) => text).join("\n"), ok: reports.every(({ ok }) => ok) };
}
