// Read-only checks of all machines together, before any of them is changed.
import * as z from "zod";
import type { Claim, Naming } from "../cluster/node-identity";
import { identify } from "../cluster/node-identity";
import { connect } from "../remote/pool";
import type { Target } from "../remote/target";
import { allReported } from "../report";

export const preflightInputs = z.object({});

export type PreflightInputs = z.output<typeof preflightInputs>;

export interface Candidate {
  node: Target;
  role: "server" | "agent";
  version: string;
  naming: Naming;
  checks: PreflightInputs;
}

export interface Examined extends Pick<Claim, "name" | "nodeName" | "addresses"> {
  hostKey: string;
}

/** Examines the new and changed nodes, and fails with one report. `others` are the rest, which are not contacted. */
export const preflight: (candidates: Candidate[], others: Examined[]) => Promise<Examined[]> = (candidates) =>
  allReported(
    candidates.map(async ({ node, naming }) => {
      const machine = await connect(node);
      const { name, nodeName, addresses } = await identify(machine, node, naming);
      return { name, nodeName, addresses, hostKey: node.ssh.hostKey ?? machine.session.hostKey };
    }),
  );
