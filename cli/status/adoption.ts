// The report before adoption: everything that `up` would change on each node.
import { isDeepStrictEqual } from "node:util";
import { mergeFlags } from "../../config/flags";
import { isMap } from "../../config/values";
import { allReported, Failure, indent, redact } from "../../providers/common/report";
import { itemsOf } from "../../providers/host/adoption/flags";
import { readFiles } from "../../providers/host/adoption/foreign";
import { KEPT, replacedPaths } from "../../providers/host/adoption/move-aside";
import { inspectSubjects } from "../../providers/host/changes";
import { CONFIG_FILE, REGISTRIES_FILE, serviceOf } from "../../providers/host/k3s/paths";
import { hasJoined } from "../../providers/host/k3s/state";
import { servicesOf } from "../../providers/host/os/services";
import { guestItems } from "../../providers/host/prep/guest";
import { systemInputs } from "../../providers/host/prep/settings";
import { wantedSwap } from "../../providers/host/prep/swap";
import { sysctlsInputs, wantedSysctls } from "../../providers/host/prep/sysctls";
import { SYSTEM_SUBJECTS } from "../../providers/host/prep/system";
import { containerFlags } from "../../providers/host/prep/system/container-flags";
import { spellTaint } from "../../providers/procedures/adoption/labels";
import type { Subject } from "../../providers/ledger/subject";
import { disagreements, flagChanges } from "../../providers/procedures/adoption/compare";
import type { LiveNode } from "../../providers/procedures/adoption/live";
import { findLiveNode } from "../../providers/procedures/adoption/live";
import type { Machine } from "../../providers/ssh/machine";
import { connect } from "../../providers/ssh/pool";
import { sshRoute } from "../../providers/ssh/ssh-command";
import type { Target } from "../../providers/ssh/target";
import type { StackNode } from "../stack-nodes";
import { HIDDEN } from "../stack-nodes";
import type { Report } from "./health";

function labelChanges({ flags, node }: LiveNode, { labels, taints }: StackNode): string[] {
  const [hasLabels, hasTaints] = [node?.metadata.labels ?? {}, node?.spec.taints.map(spellTaint) ?? []];
  const wantedLabels = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  const dropped = (flag: string, wanted: string[]): string[] =>
    itemsOf(flags[flag])
      .filter((item) => !wanted.includes(item.replace("=:", ":")) && !wanted.includes(`${item}=`))
      .map((item) => `flag ${flag}: drops ${item}, which stays on the Node but is not set again if that is rebuilt`);
  return [
    ...dropped("node-label", wantedLabels),
    ...dropped("node-taint", taints),
    ...Object.entries(labels)
      .filter(([name, value]) => hasLabels[name] !== value)
      .map(([name, value]) => `gives the Node the label ${name}=${value}`),
    ...taints.filter((taint) => !hasTaints.includes(taint)).map((taint) => `gives the Node the taint ${taint}`),
  ];
}

/** A preview hides the values. */
function variableChanges(live: LiveNode, { env }: StackNode): string[] {
  return [...new Set([...Object.keys(live.env), ...Object.keys(env)])].sort().map((name) => {
    if (!(name in env)) return `drops the variable ${name}; to keep it, set it in k3s:env`;
    return name in live.env ? `takes the variable ${name} from the stack file` : `adds the variable ${name}`;
  });
}

async function fileChanges(machine: Machine, live: LiveNode, entry: StackNode): Promise<string[]> {
  const { System: system } = entry.resources;
  const declared = isMap(system) && isMap(system.files) ? Object.keys(system.files) : [];
  const written = Object.keys(entry.files);
  const [moved, there] = await Promise.all([
    replacedPaths(machine, live, declared),
    readFiles(machine, "looking for k3s's files", [REGISTRIES_FILE, ...written]),
  ]);
  const unit = servicesOf(machine.facts).filesOf(serviceOf(live.role)).definition;
  const ownDropIns = declared.filter((path) => path.startsWith(`${unit}.d/`));
  const ifNotDeclared = ownDropIns.length > 0 ? `, unless ${ownDropIns.join(" or ")} has it` : "";
  const lostSettings = Object.entries(live.directives)
    .filter(([path]) => !ownDropIns.includes(path))
    .flatMap(([path, all]) => [...new Set(all.map(({ name }) => `drops ${name}= of ${path}${ifNotDeclared}`))]);
  const describeMove = (path: string): string =>
    `moves aside ${path}${path.endsWith("k3s-killall.sh") ? ", and nothing takes its place" : ""}`;
  return [
    ...lostSettings,
    ...moved.map(describeMove),
    ...live.elsewhere.map((path) => `stops reading ${path}, and leaves it there`),
    ...[CONFIG_FILE, unit].map((path) => `writes ${path}`),
    ...written.map((path) => `${there.has(path) ? "replaces" : "writes"} ${path}`),
    ...(there.has(REGISTRIES_FILE) && !written.includes(REGISTRIES_FILE)
      ? [`leaves ${REGISTRIES_FILE} in use; new nodes get only what k3s:registries has`]
      : []),
  ];
}

/** What preparation finds wrong, and would put right. */
async function preparationChanges(machine: Machine, { node, resources }: StackNode): Promise<string[]> {
  const inspect = <Inputs extends { node: Target }>(inputs: Inputs, subject: Subject<Inputs>): Promise<string[]> =>
    // Some can tell only once the node is claimed.
    inspectSubjects(machine, inputs, [subject]).catch((error: Error) =>
      error instanceof Failure && machine.connection.isOpen
        ? [`the ${subject.name} may change`]
        : Promise.reject(error),
    );
  const system = systemInputs.safeParse({ ...(resources.System as object), node }).data;
  const sysctls = sysctlsInputs.safeParse({ ...(resources.Sysctls as object), node }).data;
  const found = await Promise.all([
    inspect({ node }, { name: "rc-local", wanted: guestItems }),
    resources.Swap ? inspect({ node }, { name: "swap", wanted: wantedSwap }) : [],
    // The container's flags take a trial on disk, and an adopted node gets none that it lacks.
    ...SYSTEM_SUBJECTS.filter((subject) => subject !== containerFlags).map((subject) =>
      system ? inspect(system, subject) : [`the ${subject.name} may change`],
    ),
    sysctls ? inspect(sysctls, { name: "sysctls", wanted: wantedSysctls }) : ["the sysctls may change"],
  ]);
  return found.flat().map((finding) => `prepares the machine, where ${finding}`);
}

/** The flags that it would start with. Secret ones cannot be compared here; `up` does that before any change. */
async function plannedFlags(live: LiveNode, { config, node }: StackNode): Promise<StackNode["config"]> {
  const flags = Object.entries(config).map(([flag, value]) => {
    const isHidden = value === HIDDEN || isDeepStrictEqual(value, [HIDDEN]);
    return [flag, isHidden ? (live.flags[flag] ?? value) : value] as const;
  });
  const reachedAs = live.role === "server" ? (await sshRoute(node.ssh)).hostname : undefined;
  const names = reachedAs && !live.addresses.includes(reachedAs) ? { "tls-san": [reachedAs] } : undefined;
  return mergeFlags(Object.fromEntries(flags), names ?? {});
}

async function reportOn(entry: StackNode): Promise<Report> {
  const { name } = entry.node;
  if (entry.node.paused) return { text: `${name} is paused, and left alone`, ok: true };
  const machine = await connect(entry.node);
  const live = await findLiveNode(machine);
  if (!live) {
    if (!(await hasJoined(machine))) return { text: `${name} has no k3s; \`up\` installs it`, ok: true };
    const ours = "with k3s:adopt, `up` takes it back, and restarts k3s only if its settings changed";
    return { text: `${name} is one of k3s-pulumi's nodes; ${ours}`, ok: true };
  }
  const config = await plannedFlags(live, entry);
  const refusals = disagreements(live, { ...entry, config, token: entry.token ?? live.token ?? "" });
  const [joinsBy] = live.flags.server ?? [];
  const details = [
    ...refusals.map((refusal) => `refused: ${refusal}`),
    ...flagChanges(live.flags, config).map((change) => `flag ${change}`),
    ...(joinsBy ? [`joins by a listed server's own address; it has ${joinsBy} now`] : []),
    ...labelChanges(live, entry),
    ...variableChanges(live, entry),
    ...(await fileChanges(machine, live, entry)),
    ...(await preparationChanges(machine, entry)),
    "restarts k3s once, with no drain; pods keep running",
  ];
  const headline = `${name} runs k3s ${live.version} as the Node ${live.nodeName}, by ${live.unit}. Adopting it:`;
  return { text: redact(`${headline}\n${indent(details.join("\n"))}`), ok: refusals.length === 0 };
}

/** What `up` with `adopt` would do to each node. It only reads. */
export async function adoptionReport(entries: StackNode[]): Promise<Report> {
  const reports = await allReported(entries.map(reportOn));
  const text = reports.map((report) => report.text).join("\n");
  const footer = text.includes("moves aside") ? `\nWhat is moved aside is kept in ${KEPT}.` : "";
  return { text: text + footer, ok: reports.every(({ ok }) => ok) };
}
