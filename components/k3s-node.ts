import * as pulumi from "@pulumi/pulumi";
import { httpsUrl } from "../config/addresses";
import { apiPortOf } from "../config/cluster";
import type { Role } from "../config/flags";
import type { NodePlan } from "../config/needs/needs";
import type { StandaloneNodeArgs } from "../config/parse";
import { parseStandaloneNode } from "../config/parse";
import type { Problem } from "../config/problems";
import { ConfigError } from "../config/problems";
import { K3sResource } from "../providers/pulumi/resource";
import type { InstallArgs } from "../providers/resources/install";
import { readKubeconfig } from "./addons/kubeconfig";
import type { ClusterCore } from "./core";
import { createCore } from "./core";
import { createCredentials, createFounding } from "./founding";
import { installInputs } from "./install-inputs";
import { renderKubeconfig } from "./kubeconfig";
import type { NodePrep } from "./node-prep";
import { prepOf } from "./node-prep";
import { targetOf } from "./roster";
import { afterInstall } from "./runtime-resources";

export interface K3sServerArgs extends StandaloneNodeArgs {
  /** The URL of a server to join, such as `https://192.0.2.11:6443`. Without it, this one initializes a new cluster. */
  server?: pulumi.Input<string>;
}

export type K3sAgentArgs = K3sServerArgs &
  Required<Pick<K3sServerArgs, "server" | "token">> & {
    /** The text or the path of a kubeconfig, with which deleting the agent also deletes its Node. Needs `kubectl`. */
    kubeconfig?: pulumi.Input<string>;
  };

type AloneArgs = K3sServerArgs & Pick<K3sAgentArgs, "kubeconfig">;

interface Wired {
  prep: NodePrep;
  token: pulumi.Output<string>;
  after: pulumi.Resource[] | Promise<pulumi.Resource[]>;
  /** Its own, for a node that is installed alone. */
  core?: ClusterCore;
  kubeconfig?: pulumi.Output<string>;
}

function secretKubeconfig(name: string, given: pulumi.Input<string>): pulumi.Output<string> {
  const read = (textOrPath: string): string => {
    const problems: Problem[] = [];
    const access = readKubeconfig(textOrPath, undefined, problems);
    if (!access)
      throw new ConfigError(
        problems.map(({ message }) => ({ path: ["kubeconfig"], message })),
        name,
      );
    return access.kubeconfig;
  };
  return pulumi.secret(typeof given === "string" ? read(given) : pulumi.output(given).apply(read));
}

/** A node alone knows no other, so it is neither drained nor made to wait for their health. */
function wireAlone(name: string, role: Role, given: AloneArgs, parent: pulumi.Resource): Wired {
  const { server, kubeconfig, ...args } = given;
  if (role === "server" && kubeconfig !== undefined)
    throw new ConfigError([{ path: ["kubeconfig"], message: "is only for an agent: a server has its own" }], name);
  const access = kubeconfig === undefined ? undefined : secretKubeconfig(name, kubeconfig);
  if ((server || role === "agent") && !(server && args.token)) {
    throw new ConfigError([
      { path: [server ? "token" : "server"], message: `is required for ${name} to join a cluster` },
    ]);
  }
  const own = createCore(name, parseStandaloneNode(name, role, args), parent, { alone: true });
  const [plan] = own.plans as [NodePlan];
  const loneAgent = role === "agent" ? targetOf(own.clusterId, plan) : undefined;
  const core = { ...own, peers: { ...own.peers, etcd: false, alone: true, joinUrl: server, loneAgent } };
  const prep = prepOf(core, plan);
  return {
    prep,
    token: core.token,
    after: server ? [] : [createFounding(core, [prep], prep.prepared.resources)],
    core,
    kubeconfig: access,
  };
}

abstract class K3sNode extends pulumi.ComponentResource {
  readonly install: pulumi.Resource;
  protected readonly wired: Wired;

  constructor(role: Role, name: string, args: AloneArgs | { wired: Wired }, opts?: pulumi.ComponentResourceOptions) {
    super(`k3s:index:${role === "server" ? "K3sServer" : "K3sAgent"}`, name, {}, opts);
    this.wired = "wired" in args ? args.wired : wireAlone(name, role, args, this);
    const { prep, token, after, kubeconfig } = this.wired;
    const dependsOn = Promise.resolve(after).then((others) => [...prep.prepared.resources, ...others]);
    const inputs = { ...installInputs(prep, token), kubeconfig };
    this.install = new K3sResource<InstallArgs>("Install", name, inputs, { parent: this, dependsOn });
    afterInstall(prep.wiring, { parent: this, dependsOn: [this.install] });
    this.registerOutputs();
  }
}

/** A k3s server. Used alone, it also prepares its machine. */
export class K3sServer extends K3sNode {
  /** What other nodes join by, a secret. */
  readonly token: pulumi.Output<string>;
  /** The URL that other nodes join. This and `kubeconfig` are there when the server is used alone. */
  readonly url!: pulumi.Output<string>;
  readonly kubeconfig!: pulumi.Output<string>;

  constructor(name: string, args: K3sServerArgs | { wired: Wired }, opts?: pulumi.ComponentResourceOptions) {
    super("server", name, args, opts);
    const { token, core } = this.wired;
    this.token = token;
    if (!core) return;
    const credentials = createCredentials(core, [this.install]).result("credentials");
    const urlOf = (host: string): string => httpsUrl(host, apiPortOf(core.cluster));
    const known = pulumi.all([core.roster.result("known"), this.install.urn]);
    this.url = known.apply(([nodes]) => urlOf(nodes[name]?.addresses[0] ?? ""));
    this.kubeconfig = pulumi
      .all([core.roster.result("endpoint"), credentials])
      .apply(([{ host }, given]) => renderKubeconfig(name, urlOf(host), given));
  }
}

/** A k3s agent. Used alone, it also prepares its machine, and joins any cluster. */
export class K3sAgent extends K3sNode {
  constructor(name: string, args: K3sAgentArgs | { wired: Wired }, opts?: pulumi.ComponentResourceOptions) {
    super("agent", name, args, opts);
  }
}
