import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { httpsUrl } from "../config/addresses";
import type { ClusterConfig } from "../config/cluster";
import { apiPortOf } from "../config/cluster";
import { withNodesFile } from "../config/nodes-file";
import { parseCluster } from "../config/parse";
import type { ClusterArgs } from "../config/schema";
import { parseDestination } from "../config/sections/ssh";
import type { Later } from "../config/values";
import type { Credentials, CredentialsInputs } from "../providers/cluster/credentials";
import type { IdentityInputs, IdentityResults } from "../providers/cluster/identity";
import type { MembershipInputs } from "../providers/cluster/membership";
import type { Target } from "../providers/remote/target";
import { K3sResource } from "../providers/resource";
import { prepareAddons, virtualAddress } from "./addons";
import { renderKubeconfig } from "./kubeconfig";
import { kubernetesProvider } from "./kubernetes-provider";
import { createNodes } from "./nodes";
import { planNode } from "./plan";
import { provideMachines } from "./proxmox";
import { createRoster, peersOf } from "./roster";
import type { NodeWiring } from "./wiring";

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

/** A k3s cluster on machines reached over SSH. docs/architecture.md explains the order of its resources. */
export class Cluster extends pulumi.ComponentResource {
  /** The administrator's kubeconfig, a secret. */
  readonly kubeconfig: pulumi.Output<string>;
  /** The URL in the kubeconfig. */
  readonly apiEndpoint: pulumi.Output<string>;
  readonly nodes: pulumi.Output<Record<string, NodeSummary>>;
  readonly #provider: () => k8s.Provider;

  constructor(name: string, args: ClusterArgs, { secretArgs = [], ...opts }: ClusterOptions = {}) {
    const cluster = parseCluster(withNodesFile(args));
    const deployAddons = prepareAddons(cluster);
    const plans = cluster.nodes.map((node) => planNode(cluster, node));
    super("k3s:index:Cluster", name, {}, opts);
    const conceal: NodeWiring["conceal"] = <T>(value: T, ...keys: string[]) =>
      keys.some((key) => secretArgs.includes(key)) ? (pulumi.secret(value) as pulumi.Output<T>) : value;

    const identity = new K3sResource<IdentityInputs, IdentityResults>(
      "Identity",
      name,
      { name },
      { parent: this, additionalSecretOutputs: ["token"] },
      ["cluster", "token"],
    );
    const clusterId = identity.result("cluster");
    const token = cluster.token ?? identity.result("token");
    const machines = provideMachines(name, plans, clusterId, this);
    const roster = createRoster(name, { cluster, plans, clusterId, machines }, this);
    const peers = peersOf(cluster, clusterId, roster.result("servers"));
    const { founding, installs, targets } = createNodes(
      name,
      { cluster, plans, clusterId, token, machines, roster, peers, conceal },
      this,
    );

    const admin = new K3sResource<CredentialsInputs, { credentials: Credentials }>(
      "Credentials",
      name,
      { cluster: clusterId, rotateCertificates: cluster.rotateCertificates, __peers: peers },
      { parent: this, dependsOn: installs, additionalSecretOutputs: ["credentials"] },
      ["credentials"],
    );
    const credentials = admin.result("credentials");
    const ownUrl = apiUrl(cluster, cluster.apiEndpoint ?? roster.result("endpoint").host);
    const vip = virtualAddress(cluster);
    const server = pulumi
      .all([roster.result("servers"), roster.result("endpoint")])
      .apply(([servers, { node }]) => servers.find((candidate) => candidate.name === node) as Target);
    const access = {
      cluster,
      clusterId,
      credentials,
      server,
      url: vip ? apiUrl(cluster, roster.result("endpoint").host) : ownUrl,
    };

    let addonsProvider: k8s.Provider | undefined;
    let gate: pulumi.Resource = admin;
    deployAddons({
      name,
      cluster,
      parent: this,
      provider: () => (addonsProvider ??= kubernetesProvider(`${name}-addons`, access, { parent: this })),
      founding,
      peers,
      conceal,
      readyGate: (after) => {
        const members = plans.filter(({ node }) => !node.paused).map(({ node }) => node.name);
        const inputs = {
          members,
          __peers: peers,
          __known: roster.result("known"),
          __leaving: roster.result("leaving"),
          __nodes: targets,
        };
        const dependsOn = [admin, ...after];
        return (gate = new K3sResource<MembershipInputs>("Membership", name, inputs, { parent: this, dependsOn }));
      },
    });

    let usersProvider: k8s.Provider | undefined;
    this.#provider = () => (usersProvider ??= kubernetesProvider(name, access, { parent: this, dependsOn: [gate] }));
    this.apiEndpoint = vip && !cluster.apiEndpoint ? apiUrl(cluster, vip) : ownUrl;
    const context = name === "k3s" ? pulumi.getStack() : `${pulumi.getStack()}-${name}`;
    this.kubeconfig = pulumi
      .all([this.apiEndpoint, credentials, gate.urn])
      .apply(([url, known]) => renderKubeconfig(context, url, known));
    this.nodes = pulumi.output(
      Object.fromEntries(
        cluster.nodes.map(({ name, ssh: { host }, role, version }) => [name, { host, role, version }]),
      ),
    );
    this.registerOutputs();
  }

  /** Deploys your own Kubernetes resources to this cluster, once its nodes are Ready. */
  get provider(): k8s.Provider {
    return this.#provider();
  }
}
