import * as z from "zod";
import type { Role } from "../../../config/flags";
import type { Target } from "../../ssh/target";
import type { Naming } from "../claim/claim";

/** What the configuration asks of one machine. It is context, and so is not stored. */
export const preflightInputs = z.object({
  adopt: z.boolean(),
  waive: z.array(z.string()),
  dataDir: z.string(),
  cni: z.string(),
  /** As `6443/tcp`. */
  ports: z.array(z.string()),
  /** Whether containerd will stack overlays in the data directory. */
  overlayfs: z.boolean(),
  allowsCgroupV1: z.boolean(),
  /** Whether kube-proxy runs in that mode. */
  nftables: z.boolean(),
  wireguard: z.boolean(),
  /** Programs that its settings need, and that nothing installs. Any one of `curl|wget` will do. */
  programs: z.array(z.string()),
  packages: z.array(z.string()),
  /** An external runtime that has to be there already. */
  runtime: z
    .object({ type: z.string(), socket: z.string(), program: z.string().optional(), service: z.string().optional() })
    .optional(),
});

export type PreflightInputs = z.output<typeof preflightInputs>;

export interface Candidate {
  node: Target;
  role: Role;
  version: string;
  naming: Naming;
  checks: PreflightInputs;
}
