// Reads the kubeconfig that a standalone `Addons` is given. The Kubernetes provider would take an empty one as a
// request to use ~/.kube/config, and a broken one as an unreachable cluster.
import { existsSync, readFileSync } from "node:fs";
import { stringify } from "yaml";
import * as z from "zod";
import { localPath } from "../../config/local-path";
import type { Problem } from "../../config/problems";
import { didYouMean } from "../../config/values";
import { parseYaml } from "../../config/yaml-file";
import { sha256 } from "../../providers/common/fingerprint";

export interface ClusterAccess {
  /** Holds only the chosen context, so that the credentials of other clusters stay out of the state. */
  kubeconfig: string;
  /** From the cluster's CA, or else its address. A new address or new credentials then replace nothing. */
  identifier: string;
}

const name = z.string();
const cluster = z.looseObject({ server: z.string(), "certificate-authority-data": z.string().optional() });
const schema = z.object({
  "current-context": z.string().nullish(),
  contexts: z.array(z.object({ name, context: z.looseObject({ cluster: name, user: name.optional() }) })),
  clusters: z.array(z.object({ name, cluster })),
  users: z.array(z.looseObject({ name })).nullish(),
});

function parseKubeconfig(textOrPath: string): z.output<typeof schema> | undefined {
  try {
    const path = localPath(textOrPath);
    return schema.parse(parseYaml(existsSync(path) ? readFileSync(path, "utf8") : textOrPath));
  } catch {
    // The parser's message would quote the text, which holds credentials.
    return undefined;
  }
}

/** Adds any mistake to `problems`, and then gives nothing. */
export function readKubeconfig(
  textOrPath: string,
  contextName: string | undefined,
  problems: Problem[],
): ClusterAccess | undefined {
  const report = (key: string, message: string): undefined => void problems.push({ path: [key], message });
  const config = parseKubeconfig(textOrPath);
  if (!config) return report("kubeconfig", "must be the text of a kubeconfig, or the path of a readable one");

  const wanted = contextName ?? config["current-context"];
  if (!wanted) return report("context", "is required, because the kubeconfig has no current-context");
  const context = config.contexts.find((entry) => entry.name === wanted);
  if (!context) {
    const names = config.contexts.map((entry) => entry.name);
    return report("context", `the kubeconfig has no context "${wanted}"${didYouMean(wanted, names)}`);
  }
  const target = config.clusters.find((entry) => entry.name === context.context.cluster);
  if (!target) return report("kubeconfig", `has no cluster "${context.context.cluster}", which its context names`);

  const users = (config.users ?? []).filter((entry) => entry.name === context.context.user);
  const chosen = { clusters: [target], users, contexts: [context], "current-context": wanted };
  return {
    kubeconfig: stringify({ apiVersion: "v1", kind: "Config", ...chosen }, { version: "1.1" }),
    identifier: sha256(target.cluster["certificate-authority-data"] ?? target.cluster.server).slice(0, 16),
  };
}
