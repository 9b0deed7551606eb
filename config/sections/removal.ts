import { bool, listOf, option, optionalSection } from "../values";
import { nodeName } from "./node";

export const removal = optionalSection({
  lost: option(
    listOf(nodeName).default([]),
    "free",
    "Removed nodes whose machines are dead and will not come back. For `destroy`, use `K3S_LOST_NODES`.",
  ),
  discardVolumes: option(
    listOf(nodeName).default([]),
    "free",
    "Nodes that may be removed even though they have local volumes. The volumes are deleted.",
  ),
  deleteMachines: option(
    listOf(nodeName).default([]),
    "free",
    "Removed nodes whose machines may be deleted. It applies to machines that this stack created.",
  ),
  keepData: option(bool.default(false), "free", "Keeps the data directory when k3s is uninstalled from a node."),
  destroyAdopted: option(bool.default(false), "free", "Allows `destroy` to uninstall an adopted cluster."),
});
