import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { httpsUrl } from "../config/addresses";
import type { ClusterConfig } from "../config/cluster";
import { apiPortOf } from "../config/cluster";
import { parseCluster, withNodesFile } from "../config/parse";
import type { ClusterArgs } from "../config/schema";
import { parseDestination } from "../config/sections/ssh";
import type { Later } from "../config/values";
import type { Credentials } from "../providers/host/k3s/certificates";
import { limitHeapGrowth } from "../providers/pulumi/heap";
import { withoutCallStacks } from "../providers/pulumi/sdk-internals";
import type { Target } from "../providers/ssh/target";
import { Addons } from "./addons";
import type { ClusterContext } from "./addons/addon";
import { laterAddons } from "./addons/after-adoption";
import type { LoadedAddon } from "./addons/load";
import { loadAddons } from "./addons/load";
import { virtualAddress } from "./addons/node-needs";
import type { ClusterCore } from "./core";
import { createCore } from "./core";
import { createCredentials, protection } from "./founding";
import { renderKubeconfig } from "./kubeconfig";
import type { ApiAccess } from "./kubernetes-provider";
import { kubernetesProvider } from "./kubernetes-provider";
import { createMembership } from "./membership";
import { createNodes } from "./nodes";
import { onceDone } from "./ordering";
import { overviewOf } from "./overview";
import { createVerification } from "./verification";

export interface ClusterOptions extends pulumi.ComponentResourceOptions {
  /** The arguments, such as `serverConfig`, that hold secrets as plain values. What comes from them is kept secret. */
  secretArgs?: string[];
}

export interface NodeSummary {
  host: string;
  role: "server" | "agent";
  version: string;
}

function apiUrl(cluster: ClusterConfig, endpoint: Later<string>): pulumi.Output<string> {
  return pulumi.output(endpoint).apply((given) => {
    const { host = given, port = apiPortOf(cluster) } = parseDestination(given) ?? {};
    return httpsUrl(host, port);
  });
}

/** A VIP is itself an addon, so with one the addons go to a server's own address. */
function apiAccess({ cluster, clusterId, roster }: ClusterCore, credentials: pulumi.Output<Credentials>): ApiAccess {
  const endpoint = roster.result("endpoint");
  const url = apiUrl(cluster, (virtualAddress(cluster) ? undefined : cluster.apiEndpoint) ?? endpoint.host);
  const server = pulumi
    .all([roster.result("servers"), endpoint])
    .apply(([servers, { node }]) => servers.find((candidate) => candidate.name === node) as Target);
  return { cluster, clusterId, credentials, server, url };
}

/** A k3s cluster on machines reached over SSH. docs/architecture.md explains the order of its resources. */
export class Cluster extends pulumi.ComponentResource {
  /** The administrator's kubeconfig, a secret. */
  readonly kubeconfig: pulumi.Output<string>;
  /** The URL in the kubeconfig. */
  readonly apiEndpoint: pulumi.Output<string>;
  readonly nodes: pulumi.Output<Record<string, NodeSummary>>;
  readonly #provider: () => k8s.Provider;

  constructor(name: string, args: ClusterArgs, { secretArgs, ...opts }: ClusterOptions = {}) {
    const cluster = parseCluster(withNodesFile(args));
    const addons = loadAddons(cluster);
    super("k3s:index:Cluster", name, {}, opts);
    limitHeapGrowth(cluster.nodes.length);

    const { core, nodes, admin } = withoutCallStacks(() => {
      const core = createCore(name, cluster, this, { secretArgs });
      const nodes = createNodes(core);
      const installed = onceDone(nodes.installs).then((failed) => [nodes.founding, ...failed]);
      return { core, nodes, admin: createCredentials(core, installed) };
    });
    const access = apiAccess(core, admin.result("credentials"));

    let membership: pulumi.Resource = admin;
    const forAddons: ClusterContext = {
      ...core,
      founding: nodes.founding,
      protect: protection(cluster),
      createProvider: (options) => kubernetesProvider(`${name}-addons`, access, options),
      waitForNodes: (after) => (membership = createMembership(core, nodes, [admin, ...after])),
    };
    const named = cluster.apiEndpoint ?? virtualAddress(cluster);
    const apiEndpoint = named ? apiUrl(cluster, named) : access.url;
    const deploy = (loaded: LoadedAddon[]): pulumi.Resource => {
      const wired = { addons: loaded, context: forAddons };
      const deployed = withoutCallStacks(() => new Addons(name, { wired }, { parent: this }));
      createVerification(core, nodes, { addons: loaded, apiEndpoint, after: [membership, deployed] });
      return membership;
    };
    const later = laterAddons(cluster, nodes.founding);
    const ready = later ? later.then((names) => deploy(loadAddons(cluster, names))) : deploy(addons);
    let forUsers: k8s.Provider | undefined;
    this.#provider = () => (forUsers ??= kubernetesProvider(name, access, { parent: this, dependsOn: [ready] }));

    const context = name === "k3s" ? pulumi.getStack() : `${pulumi.getStack()}-${name}`;
    const summaries = cluster.nodes.map(
      ({ name, ssh: { host }, role, version }) => [name, { host, role, version }] as const,
    );
    this.apiEndpoint = apiEndpoint;
    this.kubeconfig = pulumi
      .all([this.apiEndpoint, access.credentials, ready instanceof Promise ? ready.then(({ urn }) => urn) : ready.urn])
      .apply(([url, credentials]) => renderKubeconfig(context, url, credentials));
    this.nodes = pulumi.output(Object.fromEntries(summaries));
    this.registerOutputs({ overview: overviewOf(core, context, this.apiEndpoint) });
  }

  /** Deploys your own Kubernetes resources to this cluster, once its nodes are Ready. */
  get provider(): k8s.Provider {
    return this.#provider();
  }
}
