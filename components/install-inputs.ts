import type * as pulumi from "@pulumi/pulumi";
import type { Flags } from "../config/flags";
import { SECRET_FLAGS } from "../config/flags";
import { keysGiving } from "../config/layers";
import type { Later } from "../config/values";
import type { InstallInputs } from "../providers/host/k3s/settings";
import type { Inputs } from "../providers/pulumi/resource";
import type { InstallArgs } from "../providers/resources/install";
import type { NodePrep } from "./node-prep";
import { hasPending } from "./ordering";
import { sharesManagedKernel } from "./proxmox";
import type { NodeWiring } from "./wiring";
import { asSecret } from "./wiring";

function mapValues<A, B>(map: Record<string, A>, change: (value: A, key: string) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}

/** Pulumi says only that a config key holds a secure value, not which, so every flag from such a key is secret. */
function flagsWithSecrets({ plan: { node, needs }, secretIfFrom }: NodeWiring): Flags {
  return mapValues(needs.flags, (value, flag) => {
    if (SECRET_FLAGS.has(flag)) return asSecret(value);
    const sources = [
      ...(flag in node.flags ? [`${node.role}Config`] : []),
      ...keysGiving(node, ({ config = {} }) => flag in config),
      ...(flag === "kube-apiserver-arg" ? ["oidc"] : []),
    ];
    return secretIfFrom(value, ...sources);
  }) as Flags;
}

export function storedInstallInputs(
  { wiring, prepared }: NodePrep,
  token: pulumi.Input<string>,
): Inputs<InstallInputs> {
  const { cluster, node, needs } = wiring.plan;
  const { links, ruleMarks, floatingAddresses, directories } = needs;
  const placement = [node.interface, node.address].flat().filter(Boolean).join(" ");
  return {
    node: wiring.target,
    role: node.role,
    version: node.version,
    token: asSecret(
      (node.role === "agent" && (cluster.serverConfig["agent-token"] as Later<string>)) || token,
    ) as pulumi.Output<string>,
    datastore: node.role === "server" ? cluster.datastore.type : undefined,
    config: flagsWithSecrets(wiring),
    labels: node.labels,
    taints: node.taints,
    // A proxy's URL often holds a password.
    env: mapValues(needs.env, (value) => asSecret<unknown>(value) as pulumi.Output<string>),
    files: mapValues(needs.files, ({ secret, ...file }) => ({
      ...file,
      content: secret ? (asSecret(file.content) as pulumi.Output<string>) : file.content,
    })),
    restartOn: { ...prepared.restartOn, ...(placement && { placement }) },
    rotateCertificates: cluster.rotateCertificates,
    airgapImages: cluster.artifacts.airgapImages,
    teardown: {
      links,
      ruleMarks,
      floatingAddresses,
      directories,
      podRanges: cluster.network.podCidr,
      keepData: cluster.removal.keepData,
      sharedKernel: sharesManagedKernel(wiring.plan),
    },
  };
}

export function installInputs(prep: NodePrep, token: pulumi.Input<string>): Inputs<InstallArgs> {
  const { wiring } = prep;
  const { cluster } = wiring.plan;
  const stored = storedInstallInputs(prep, token);
  const flags = Object.entries(stored.config);
  return {
    ...stored,
    __secretFlags: flags.filter(([, value]) => hasPending(value)).map(([flag]) => flag),
    __outlook: wiring.outlook,
    __via: cluster.upgrade.via,
    __source: cluster.artifacts,
    __peers: wiring.peers,
    __adopt: cluster.adopt,
    __prepFiles: wiring.plan.node.prep.files.map(({ path }) => path),
    __waive: cluster.upgrade.waive,
  };
}
