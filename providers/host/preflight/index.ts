// Read-only checks of all machines together, before any of them is changed.
import { Failure, progress } from "../../common/report";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import type { Claim } from "../claim/claim";
import { claimMemo, identify } from "../claim/claim";
import { checkMachine } from "./checks";
import type { Member } from "./duplicates";
import { findDuplicates } from "./duplicates";
import type { Candidate } from "./inputs";
import type { Finding } from "./report";
import { renderReport } from "./report";
import { survey } from "./survey";

export interface Examined extends Pick<Claim, "name" | "nodeName" | "addresses"> {
  hostKey: string;
}

interface Outcome {
  findings: Finding[];
  member?: Examined & Member;
}

/** A failure that is written for the user joins the report. Any other is a fault of ours. */
function asFinding(node: string, check: string, error: unknown): Finding {
  if (!(error instanceof Failure)) throw error;
  return { node, check, problem: error.message.replace(`${node}: `, "") };
}

async function examine(machine: Machine, candidate: Candidate): Promise<Outcome> {
  const { node, naming, checks } = candidate;
  const [surveyed, identified, ledger] = await Promise.allSettled([
    survey(machine, checks),
    identify(machine, node, naming),
    ledgerOf(machine),
  ]);
  if (surveyed.status === "rejected") throw surveyed.reason;
  const { facts, connection } = machine;
  const claim = identified.status === "fulfilled" ? identified.value : undefined;
  const claimed = ledger.status === "fulfilled" && claimMemo.read(ledger.value) !== undefined;
  return {
    findings: [
      ...(identified.status === "rejected" ? [asFinding(node.name, "identity", identified.reason)] : []),
      ...checkMachine({ ...candidate, facts, found: surveyed.value, addresses: claim?.addresses ?? [], claimed }),
    ],
    member: claim && {
      name: claim.name,
      nodeName: claim.nodeName,
      addresses: claim.addresses,
      hostKey: node.ssh.hostKey ?? connection.hostKey,
      // Clones share a machine id, and some containers their host's boot id.
      machine: [facts.machineId, facts.bootId, facts.hostname].join(" "),
    },
  };
}

/** Examines the new and changed nodes, and fails with one report. `others` are the rest, which are not contacted. */
export async function preflight(candidates: Candidate[], others: Examined[]): Promise<Examined[]> {
  const outcomes = await Promise.all(
    candidates.map((candidate) =>
      connect(candidate.node)
        .then((machine) => examine(machine, candidate))
        .catch((error): Outcome => ({ findings: [asFinding(candidate.node.name, "ssh", error)] })),
    ),
  );
  const members = outcomes.flatMap(({ member }) => member ?? []);
  const findings = [...outcomes.flatMap((outcome) => outcome.findings), ...findDuplicates(members, others)];

  const waivers = new Map(candidates.map(({ node, checks }) => [node.name, checks.waive]));
  const { waived = [], blocking = [] } = Object.groupBy(findings, ({ node, check }) =>
    waivers.get(node)?.includes(check) ? "waived" : "blocking",
  );
  for (const { node, check, problem } of waived) progress(node, `waived ${check}: ${problem}`);
  if (blocking.length > 0) throw new Failure(renderReport(blocking));
  return members.map(({ machine, ...examined }) => examined);
}
