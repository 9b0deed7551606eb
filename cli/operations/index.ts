// The jobs of an ordinary week. docs/operations.md describes them.
import { execCommand } from "./exec";
import { kubeconfigCommand } from "./kubeconfig";
import { logsCommand } from "./logs";
import { rollingCommands } from "./rolling";
import { supportBundleCommand } from "./support-bundle";

export const operationCommands = [
  ...rollingCommands,
  execCommand,
  logsCommand,
  kubeconfigCommand,
  supportBundleCommand,
];
