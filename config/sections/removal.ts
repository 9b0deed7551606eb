import { bool, listOf, option, optionalSection } from "../values";
import { nodeName } from "./node";

export const removal = optionalSection({
  lost: option(
    listOf(nodeName).default([]),
    "free",
    "Removed nodes whose machines are gone for good. `K3S_LOST_NODES` does the same for `destroy`.",
  ),
  discardVolumes: option(
    listOf(nodeName).default([]),
    "free",
    "Removed nodes that may go although they hold local volumes, which are deleted.",
  ),
  deleteMachines: option(
    listOf(nodeName).default([]),
    "free",
    "Removed nodes whose machines, which this stack created, may be deleted.",
  ),
  keepData: option(bool.default(false), "free", "Leaves the data directory on a node that is uninstalled."),
  destroyAdopted: option(bool.default(false), "free", "Lets `destroy` uninstall a cluster that was adopted."),
});
