import { WAIVABLE_CHECKS } from "../../../config/sections/runtime";
import { indent } from "../../common/report";

export interface Finding {
  node: string;
  check: string;
  problem: string;
  /** Absent when `problem` is a whole message that ends with what to do. */
  fix?: string;
}

const count = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** One report for all nodes. What is wrong with several in the same way is said once. */
export function renderReport(findings: Finding[]): string {
  const alike = Map.groupBy(findings, ({ check, problem, fix }) => `[${check}]: ${problem}${fix ? `.\n${fix}` : ""}`);
  const entries = [...alike].map(([text, same]) => {
    const [headline, ...rest] = text.split("\n");
    return indent([`${same.map(({ node }) => node).join(", ")} ${headline}`, ...rest.map(indent)].join("\n"));
  });
  const nodes = new Set(findings.map(({ node }) => node));
  const waivable = WAIVABLE_CHECKS.filter((name) => findings.some(({ check }) => check === name));
  const waiver =
    `To ignore a failed check, list its name (${waivable.join(", ")}) ` +
    "in k3s:preflight.waive, or in k3s:nodes.<name>.preflight.waive.";
  return [
    `Preflight found ${count(findings.length, "problem")} on ${count(nodes.size, "node")}; no node was changed.`,
    ...entries,
    ...(waivable.length > 0 ? [waiver] : []),
  ].join("\n");
}
