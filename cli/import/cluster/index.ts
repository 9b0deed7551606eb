// `import --from HOST`: its options, and what it prints.
import { Option } from "commander";
import { Console } from "node:console";
import { quote } from "shlex";
import { parseCluster } from "../../../config/parse";
import { ConfigError, formatPath } from "../../../config/problems";
import { BECOME_METHODS } from "../../../config/sections/ssh";
import { indent, redact } from "../../../providers/common/report";
import { disconnectAll } from "../../../providers/ssh/pool";
import type { Login } from "../../../providers/ssh/target";
import { isTooLarge, renderStackFile, storeInStack } from "../stack-file";
import { describeCluster, listWorkloads } from "./describe";
import { discover, entranceOf } from "./discover";
import type { Tree } from "./factor";
import { splitClusterSecrets } from "./secrets";

export interface ClusterOptions {
  stack?: string;
  key?: string;
  jump?: string;
  become?: Login["become"];
  mirror?: string;
}

/** The options that only `--from` takes. */
export const clusterOptions = [
  new Option("--key <file>", "with --from: the private key to log in with"),
  new Option("--jump <host>", "with --from: a jump host, as for `ssh -J`"),
  new Option("--become <method>", "with --from: how the user becomes root").choices(BECOME_METHODS),
  new Option("--mirror <url>", "with --from: where `up` downloads k3s from, if not from GitHub"),
];

function printSection(heading: string, lines: string[]): void {
  if (lines.length > 0) console.error(`${heading}\n${indent(redact(lines.join("\n")))}`);
}

function errorsIn(config: Tree): string[] {
  try {
    parseCluster(config);
    return isTooLarge(config) ? ["k3s:nodes: is larger than Pulumi can pass to a program; use k3s:nodesFile"] : [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.problems.map(({ path, message }) => `${formatPath(path)}: ${message}`);
  }
}

export async function importCluster(from: string, { stack, key, jump, become, mirror }: ClusterOptions): Promise<void> {
  // Standard output is for the stack file alone, and not for the progress of a slow login.
  globalThis.console = new Console(process.stderr);
  const entrance = await entranceOf(from, { privateKeyFile: key, proxyJump: jump, become });
  const found = await discover(entrance).finally(disconnectAll);
  const { config, lost, notes } = describeCluster(found);
  if (mirror) config.artifacts = { ...(config.artifacts as Tree | undefined), mirror };
  const errors = errorsIn(config);
  const { plain, secrets } = splitClusterSecrets(config);

  printSection("The stack file does not describe this cluster exactly:", lost);
  printSection("Fix these errors in the stack file before you use it:", errors);
  const read = `Read ${found.nodes.filter(({ reading }) => reading).length} of ${found.nodes.length} nodes, and changed nothing.`;
  if (stack) console.error(`${read} Wrote ${await storeInStack(stack, plain, secrets)}, with its secrets encrypted.`);
  else process.stdout.write(renderStackFile(plain));

  printSection("These keep running in the cluster, and are not managed:", listWorkloads(found.workloads));
  printSection("Notes:", notes);
  printSection(
    "Secrets are not printed. Import with --stack NAME to store them encrypted, or set each one:",
    stack ? [] : secrets.map((secret) => `pulumi config set --secret --path ${quote(secret.key)}`),
  );
  if (lost.length + errors.length > 0) process.exitCode = 1;
  else if (stack) console.error("`k3s-pulumi status` lists what adoption will change, and `pulumi up` does it.");
}
