import * as z from "zod";
import type { Machine } from "../../ssh/machine";
import { target } from "../../ssh/target";

const names = z.array(z.string()).optional();

export const mountInputs = z.object({
  path: z.string(),
  source: z.string(),
  type: z.string().optional(),
  options: names,
  format: z.boolean().optional(),
});

/** What is empty or has its default is left out. */
export const systemInputs = z.object({
  node: target,
  dataDir: z.string().optional(),
  /** The user's own, which must be there. */
  packages: names,
  modules: names,
  /** What features ask for, which is skipped with a note where it is not available. */
  supportPackages: names,
  supportModules: names,
  files: z.record(z.string(), z.object({ sha256: z.string(), mode: z.string() })).optional(),
  mounts: z.array(mountInputs).optional(),
  services: names,
  timezone: z.string().optional(),
  ntp: names,
  iptables: z.enum(["legacy", "nft"]).optional(),
  /** A port is `6443/tcp` or `2379-2380/tcp`. Those in `internal` are for `sources` only, when there are any. */
  firewall: z.object({ open: names, internal: names, sources: names, trusted: names }).optional(),
  links: names,
  reboot: z.enum(["unjoined", "auto", "never"]).optional(),
});

export type SystemInputs = z.output<typeof systemInputs>;

/** With the files' bytes in base64, by path. A refresh has only their hashes. */
export type WantedSystem = SystemInputs & { contents?: Record<string, string> };

/** Says why a change is not yet in effect. It asks the machine, so an interrupted run forgets no reboot. */
export type RebootReason = (machine: Machine, inputs: SystemInputs) => Promise<string | undefined>;
