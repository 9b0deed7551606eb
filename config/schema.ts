import type * as z from "zod";
import { flags } from "./flags";
import { dataDir, DEFAULT_DATA_DIRECTORY, token } from "./k3s-conventions";
import { addonSections } from "./sections/addons";
import { artifacts } from "./sections/artifacts";
import { backup, datastore } from "./sections/datastore";
import { environment } from "./sections/environment";
import { groups, node, nodeName, removal } from "./sections/node";
import { prep } from "./sections/prep";
import { proxmoxSections } from "./sections/proxmox-pools";
import { runtimeSections } from "./sections/runtime";
import { parseDestination, ssh } from "./sections/ssh";
import { seconds, upgrade } from "./sections/upgrade";
import { verify } from "./sections/verify";
import { bool, choice, later, line, mapOf, option, section, text } from "./values";
import { version } from "./version";

const apiEndpoint = text
  .transform((value) => value.replace(/^https:\/\/|\/$/g, ""))
  .refine(
    (value) => parseDestination(value) && !value.includes("@"),
    "must be an IP address or a host name, with an optional port",
  );

const keys = {
  version: option(version, "restarts", "The k3s version. Change it to upgrade the cluster."),
  nodes: option(
    mapOf(nodeName, node).default({}),
    "free",
    "The cluster's nodes, by name. Their order does not matter.",
  ),
  groups: option(
    groups.default({}),
    "restarts",
    "Settings that several nodes share, by [group](groups.md). The groups `server` and `agent` apply by role.",
  ),
  nodesFile: option(
    line.optional(),
    "free",
    "A YAML file that lists more nodes, for clusters that are too large for a stack file.",
  ),
  nodeNames: option(
    choice(["key", "hostname", "fqdn"]).default("key"),
    "refused",
    "How Kubernetes Nodes are named: by their `key` under `nodes`, by the machine's `hostname`, or by its `fqdn`.",
  ),
  ssh: option(ssh, "free", "The SSH login for all nodes. Anything not set here comes from your ssh config and agent."),
  prep: option(prep, "free", "How the operating system is prepared: sysctls, swap, packages, files and the firewall."),
  token: option(
    later(token).optional(),
    "restarts",
    "The cluster token. Set it as a secret. By default, one is generated.",
  ),
  apiEndpoint: option(
    later(apiEndpoint).optional(),
    "restarts",
    "The API address in the kubeconfig. By default, it is the virtual IP if there is one, or else a server's address.",
  ),
  serverConfig: option(
    flags.default({}),
    "restarts",
    "k3s flags for servers, with the same names as in k3s's config.yaml.",
  ),
  agentConfig: option(
    flags.default({}),
    "restarts",
    "k3s flags for agents, with the same names as in k3s's config.yaml.",
  ),
  env: option(
    environment.default({}),
    "restarts",
    "Environment variables for k3s, such as `GOGC`. Their values are kept secret.",
  ),
  dataDir: option(dataDir.default(DEFAULT_DATA_DIRECTORY), "refused", "k3s's data directory."),
  datastore: option(datastore, "refused", "The datastore: embedded etcd, SQLite or an external database."),
  artifacts: option(artifacts, "free", "Where k3s is downloaded from."),
  startTimeout: option(seconds.default(300), "free", "How many seconds a node may take to start and become healthy."),
  upgrade: option(upgrade, "free", "How upgrades and other rolling restarts are carried out."),
  removal: option(removal, "free", "Confirmations for removals that can lose data."),
  backup: option(backup, "restarts", "Scheduled etcd snapshots."),
  rotateCertificates: option(
    text.optional(),
    "restarts",
    "Set it to any new value, such as today's date, to renew the certificates.",
  ),
  verify: option(
    verify,
    "free",
    "`true` ends an `up` that changes nodes or the network with the checks of `k3s-pulumi verify`.",
  ),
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
