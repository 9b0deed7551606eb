import { disconnectAll } from "../../providers/ssh/pool";
import type { StackChoice } from "../stack-nodes";
import { deployedNodes, plannedNodes, stackCommand, withSshSecrets } from "../stack-nodes";
import { adoptionReport } from "./adoption";
import { healthReport } from "./health";

async function status(choice: StackChoice): Promise<void> {
  const deployed = await deployedNodes(choice);
  const report =
    deployed.length > 0
      ? healthReport(deployed)
      : adoptionReport(await withSshSecrets(await plannedNodes(choice), choice));
  const { text, ok } = await report.finally(disconnectAll);
  console.log(text);
  if (!ok) process.exitCode = 1;
}

export const statusCommand = stackCommand("status")
  .description("show nodes, versions, etcd and certificates; before the first `up`, what adoption would change")
  .action(status);
