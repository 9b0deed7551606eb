import type * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../../../config/addresses";
import type { EncryptionInputs } from "../../../providers/addons/encryption";
import { K3sResource } from "../../../providers/resource";
import type { AddonWiring } from "../index";
import { flannelBackend } from "./flannel";

/** Gives what must end before pods may send traffic: the check, or without encryption just `ready`. */
export function createEncryptionCheck(wiring: AddonWiring, ready: pulumi.Resource): pulumi.Resource[] {
  const { name, cluster, parent, peers } = wiring;
  const { cni, encryption, podCidr } = cluster.network;
  const encrypted = cni === "flannel" ? flannelBackend(cluster) === "wireguard-native" : encryption;
  if (cni === "none" || !encrypted) return [ready];
  const inputs = {
    cluster: peers.cluster,
    cni,
    families: podCidr.map(familyOf),
    nodes: cluster.nodes.filter((node) => !node.paused).map((node) => node.name),
    __peers: peers,
  };
  return [new K3sResource<EncryptionInputs>("Encryption", name, inputs, { parent, dependsOn: [ready] })];
}
