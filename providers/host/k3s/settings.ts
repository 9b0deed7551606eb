// What one node's k3s should be, as its resource stores it.
import * as z from "zod";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import { target } from "../../ssh/target";
import { release } from "../artifacts/release";
import { flagValues } from "./host-flags";
import { role } from "./state";

const teardown = z.object({
  links: z.array(z.string()),
  ruleMarks: z.array(z.string()),
  floatingAddresses: z.array(z.string()),
  directories: z.array(z.string()),
  podRanges: z.array(z.string()),
  keepData: z.boolean(),
  sharedKernel: z.boolean(),
});

export const installInputs = z.object({
  node: target,
  role,
  version: z.string(),
  token: z.string(),
  datastore: z.enum(["etcd", "sqlite", "external"]).optional(),
  config: flagValues,
  labels: z.record(z.string(), z.string()),
  taints: z.array(z.string()),
  env: z.record(z.string(), z.union([z.string(), z.array(z.string())])),
  files: z.record(
    z.string(),
    z.object({ content: z.string(), mode: z.string().optional(), restarts: z.boolean().optional() }),
  ),
  restartOn: z.record(z.string(), z.string()),
  rotateCertificates: z.string().optional(),
  airgapImages: z.boolean(),
  teardown,
  /** With which an agent that is used alone deletes its Node. */
  kubeconfig: z.string().optional(),
});

export const installResults = z.object({
  release: release.optional(),
  /** Whether it was installed without a `Cluster`. */
  alone: z.boolean().optional(),
  /** The URL that it was last told to follow. */
  follows: z.string().optional(),
  unfinished: z.boolean().optional(),
});

export type InstallInputs = z.output<typeof installInputs>;
export type InstallResults = z.output<typeof installResults>;
export type InstallState = InstallInputs & InstallResults;

export function dataDirOf({ config }: Pick<InstallInputs, "config">): string {
  return String(config["data-dir"] ?? DEFAULT_DATA_DIRECTORY);
}
