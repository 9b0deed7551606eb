// The environment of the k3s service.
import * as z from "zod";
import { OWNED_FLAGS } from "../flags";
import { later, mapOf, matching, text } from "../values";

/** The variables that k3s reads in place of a flag that the product sets. */
const FLAG_VARIABLES: Record<string, string> = {
  K3S_URL: "server",
  K3S_TOKEN: "token",
  K3S_TOKEN_FILE: "token-file",
  K3S_AGENT_TOKEN: "agent-token-file",
  K3S_AGENT_TOKEN_FILE: "agent-token-file",
  K3S_CLUSTER_INIT: "cluster-init",
  K3S_CLUSTER_RESET: "cluster-reset",
  K3S_CONFIG_FILE: "config",
  K3S_DATA_DIR: "data-dir",
  K3S_DATASTORE_ENDPOINT: "datastore-endpoint",
  K3S_KUBECONFIG_OUTPUT: "write-kubeconfig",
  K3S_NODE_NAME: "node-name",
};

function refusalOf(name: string): string | undefined {
  if (name === "NOTIFY_SOCKET") return "is how k3s tells systemd that it has started; remove it";
  if (name.startsWith("INSTALL_K3S_")) return "is read only by k3s's install script, which is not used; remove it";
  const flag = Object.hasOwn(FLAG_VARIABLES, name) && FLAG_VARIABLES[name];
  return flag ? `is managed by k3s-pulumi; ${OWNED_FLAGS[flag]}` : undefined;
}

const name = matching(/^[A-Za-z_]\w*$/, "a variable's name: letters, digits and _, with no digit first").check(
  z.superRefine((given: string, context) => {
    const message = refusalOf(given);
    if (message) context.addIssue({ code: "custom", message });
  }),
);

export const environment = mapOf(name, later(text));
