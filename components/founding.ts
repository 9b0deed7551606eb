import type * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../config/cluster";
import type { Credentials } from "../providers/host/k3s/certificates";
import { K3sResource } from "../providers/pulumi/resource";
import type { CredentialsArgs } from "../providers/resources/credentials";
import type { FoundingArgs } from "../providers/resources/founding";
import { addonModes } from "./addons/after-adoption";
import type { ClusterCore } from "./core";
import { storedInstallInputs } from "./install-inputs";
import type { NodePrep } from "./node-prep";
import { ofRole, unpaused } from "./node-prep";
import { valuesOnly } from "./ordering";
import { fixedAtCreation } from "./plan";

type After = pulumi.ResourceOptions["dependsOn"];

export function protection({ protect, adopt, removal }: ClusterConfig): true | undefined {
  return protect || (adopt && !removal.destroyAdopted) || undefined;
}

export function createFounding(core: ClusterCore, preps: NodePrep[], after: After): pulumi.Resource {
  const { name, parent, cluster, clusterId, token, peers, roster } = core;
  const active = unpaused(preps);

  return new K3sResource<FoundingArgs>(
    "Founding",
    name,
    {
      cluster: clusterId,
      fixed: fixedAtCreation(cluster),
      token,
      adopted: cluster.adopt || undefined,
      laterAddons: undefined,
      __addons: addonModes(cluster),
      __servers: valuesOnly(ofRole(active, "server").map((server) => storedInstallInputs(server, token))),
      __agents: valuesOnly(ofRole(active, "agent").map(({ wiring }) => wiring.target)),
      __mayHaveK3s: cluster.adopt ? cluster.nodes.map((node) => node.name) : roster.result("known").apply(Object.keys),
      __source: cluster.artifacts,
      __peers: peers,
      __outlook: core.outlook,
    },
    {
      parent,
      dependsOn: after,
      protect: protection(cluster),
    },
  );
}

export function createCredentials(
  core: ClusterCore,
  after: After,
): K3sResource<CredentialsArgs, { credentials: Credentials }> {
  const { name, parent, cluster, clusterId, peers } = core;
  const inputs = { cluster: clusterId, rotateCertificates: cluster.rotateCertificates, __peers: peers };
  const opts = { parent, dependsOn: after, additionalSecretOutputs: ["credentials"] };
  return new K3sResource("Credentials", name, inputs, opts, ["credentials"]);
}
