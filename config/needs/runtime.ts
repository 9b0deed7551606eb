import { auditNeeds, encryptionNeeds, oidcNeeds } from "./api-server";
import { containerRuntimeNeeds, registryNeeds } from "./container-runtime";
import type { NeedsOf } from "./needs";
import { mergeNeeds } from "./needs";
import { proxyNeeds } from "./proxy";

export const REMOVAL_HOOK_FILE = "/etc/rancher/k3s/before-removal.sh";

/**
 * Pulumi also deletes a hook's resource when the hook is dropped from the config, and it must not run then.
 * So its text is a file of the install, which by then has been taken away.
 */
const hookNeeds: NeedsOf = (_cluster, node) => {
  const content = node.hooks.beforeRemoval;
  return content ? { files: { [REMOVAL_HOOK_FILE]: { content, secret: true, restarts: false } } } : {};
};

const reservedNeeds: NeedsOf = (_cluster, node) => {
  const args = (["system", "kube"] as const).flatMap((holder) => {
    const { cpu, memory, ephemeralStorage, pid } = node.reserved[holder];
    const amounts = Object.entries({ cpu, memory, "ephemeral-storage": ephemeralStorage, pid })
      .filter(([, amount]) => amount !== undefined)
      .map(([resource, amount]) => `${resource}=${amount}`);
    return amounts.length > 0 ? [`${holder}-reserved=${amounts.join(",")}`] : [];
  });
  return args.length > 0 ? { flags: { "kubelet-arg": args } } : {};
};

/** After the proxy's, so that a node can have a proxy of its own. */
const envNeeds: NeedsOf = (_cluster, { env }) => ({ env });

const ON_ALL = [containerRuntimeNeeds, registryNeeds, proxyNeeds, envNeeds, reservedNeeds, hookNeeds];
const ON_SERVERS = [...ON_ALL, encryptionNeeds, oidcNeeds, auditNeeds];

export const runtimeNeeds: NeedsOf = (cluster, node) =>
  mergeNeeds(...(node.role === "server" ? ON_SERVERS : ON_ALL).map((needsOf) => needsOf(cluster, node)));
