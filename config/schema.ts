import type * as z from "zod";
import { flags } from "./flags";
import { DEFAULT_DATA_DIRECTORY, passwordOf } from "./k3s-conventions";
import { addonSections } from "./sections/addons";
import { artifacts } from "./sections/artifacts";
import { backup } from "./sections/backup";
import { datastore } from "./sections/datastore";
import { node, nodeName } from "./sections/node";
import { prep } from "./sections/prep";
import { proxmoxSections } from "./sections/proxmox-pools";
import { removal } from "./sections/removal";
import { runtimeSections } from "./sections/runtime";
import { parseDestination, ssh } from "./sections/ssh";
import { seconds, upgrade } from "./sections/upgrade";
import { absolutePath, bool, choice, later, line, mapOf, option, section, text } from "./values";
import { version } from "./version";

const token = line
  .refine((value) => !/^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(value), "has the shape of a bootstrap token; choose another")
  .refine((value) => !value.startsWith("K10") || passwordOf(value) !== value, {
    error: "starts with K10, which k3s reserves for its long form; choose another",
  })
  // The part before the password names a CA, which a new cluster does not have yet.
  .transform(passwordOf);

const apiEndpoint = text
  .transform((value) => value.replace(/^https:\/\/|\/$/g, ""))
  .refine(
    (value) => parseDestination(value) && !value.includes("@"),
    "must be an address or a name, with an optional port",
  );

const dataDir = text
  .transform((path) => path.replace(/(.)\/+$/, "$1"))
  .pipe(absolutePath)
  .refine((path) => !/^\/(bin|boot|dev|etc|home|lib|opt|proc|root|run|sys|tmp|usr|var|var\/lib)$/.test(path), {
    error: "must be a directory of its own, because destroy empties it",
  });

const keys = {
  version: option(version, "restarts", "The k3s release. Changing it is the upgrade."),
  nodes: option(mapOf(nodeName, node).default({}), "free", "The machines, by name. Order means nothing."),
  nodesFile: option(line.optional(), "free", "A YAML file with more nodes, for fleets too large for a stack file."),
  nodeNames: option(
    choice(["key", "hostname", "fqdn"]).default("key"),
    "refused",
    "What a Node is called: its key, the machine's `hostname`, or its `fqdn`.",
  ),
  ssh: option(ssh, "free", "How to log in. What is not set comes from the operator's ssh config and agent."),
  prep: option(prep, "free", "How machines are prepared."),
  token: option(later(token).optional(), "restarts", "The cluster token, a secret. Generated when absent."),
  apiEndpoint: option(
    later(apiEndpoint).optional(),
    "restarts",
    "The address in the kubeconfig. Unset, it is the VIP or else a server's.",
  ),
  serverConfig: option(flags.default({}), "restarts", "k3s flags for servers, by their own names."),
  agentConfig: option(flags.default({}), "restarts", "k3s flags for agents, by their own names."),
  dataDir: option(dataDir.default(DEFAULT_DATA_DIRECTORY), "refused", "k3s's data directory."),
  datastore: option(datastore, "refused", "Where the cluster keeps its state."),
  artifacts: option(artifacts, "free", "Where k3s is downloaded from."),
  startTimeout: option(seconds.default(300), "free", "Seconds that a node gets to start and become healthy."),
  upgrade: option(upgrade, "free", "How restarts roll through the cluster."),
  removal: option(removal, "free", "Consent for removals that could lose something."),
  backup: option(backup, "restarts", "Scheduled etcd snapshots."),
  rotateCertificates: option(text.optional(), "restarts", "Any new value, such as a date, renews the certificates."),
  protect: option(bool.default(false), "free", "Makes Pulumi refuse to destroy the cluster."),
  adopt: option(bool.default(false), "free", "Takes over the k3s that already runs on the nodes."),
  ...runtimeSections,
  ...addonSections,
  ...proxmoxSections,
};

export const TOP_LEVEL_KEYS = Object.keys(keys);

export const schema = section(keys, {
  k3s_version: "use k3s:version",
  k3s_token: "use k3s:token",
  api_endpoint: "use k3s:apiEndpoint",
  extra_server_args: "use k3s:serverConfig",
  extra_agent_args: "use k3s:agentConfig",
  servers: "list them in k3s:nodes with role: server",
  agents: "list them in k3s:nodes with role: agent",
});

/** A stack file's `k3s:` keys, and the arguments of `Cluster`. */
export type ClusterArgs = z.input<typeof schema>;
export type ClusterSettings = z.output<typeof schema>;
