// Preflight's settings are context, which causes no update. So the Roster keeps what each node's features demand of its
// machine in an input that `diff` ignores, and examines again the nodes of which more is demanded.
import * as z from "zod";
import type { PreflightInputs } from "../../host/preflight/inputs";
import { DOWNLOADER } from "../../host/preflight/programs";
import { runOf } from "../run";

const KEY = "__demands";
const record = z.record(z.string(), z.array(z.string()));

/** Only what is checked on a node that runs already. Such a node has nothing to download yet. */
function demandsOf({ allowsCgroupV1, nftables, wireguard, runtime, programs, packages }: PreflightInputs): string[] {
  const features = { "cgroup v2": !allowsCgroupV1, nftables, wireguard };
  return [
    ...Object.entries(features).flatMap(([name, isOn]) => (isOn ? name : [])),
    ...(runtime ? [`runtime ${runtime.socket}`] : []),
    ...programs.filter((name) => name !== DOWNLOADER),
    ...packages.map((name) => `package ${name}`),
  ];
}

const demandingMore = new WeakMap<object, string[]>();

/** For the Roster's `check`. Gives the input to store. A state that has no record counts as examined. */
export function recordDemands(
  olds: Record<string, unknown>,
  roster: { cluster: string },
  checks?: Record<string, { checks: PreflightInputs }>,
): Record<string, unknown> {
  const before = record.safeParse(olds[KEY]).data;
  if (!checks) return { [KEY]: before };
  const now = Object.entries(checks).map(([name, node]) => [name, demandsOf(node.checks)] as const);
  const grown = now.filter(([name, demands]) => demands.some((one) => before?.[name]?.includes(one) === false));
  demandingMore.set(
    runOf(roster),
    grown.map(([name]) => name),
  );
  return { [KEY]: Object.fromEntries(now) };
}

/** The nodes on which this run switches on a feature that preflight has a check for. */
export function nodesDemandingMore(roster: { cluster: string }): string[] {
  return demandingMore.get(runOf(roster)) ?? [];
}
