// A node that cannot use WireGuard carries on in the clear, and only its missing key shows that.
import * as z from "zod";
import { waitUntil } from "../../common/wait";
import type { Api } from "../../kubernetes/api";
import type { AnyObject } from "../../procedures/addons/in-cluster";
import { anyObject, isReady, itemsAt, node } from "../../procedures/addons/in-cluster";
import { peers } from "../../procedures/peers";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({
  cluster: z.string(),
  cni: z.enum(["flannel", "calico", "cilium"]),
  families: z.array(z.number()),
  /** A new node is a reason to check again. */
  nodes: z.array(z.string()),
});

const context = z.object({ peers });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type EncryptionArgs = WithContext<Inputs, Context>;
type Cni = Inputs["cni"];

/** Where each CNI publishes a node's public key, by IP family. */
const KEY_ANNOTATIONS: Record<Cni, Record<number, string>> = {
  flannel: { 4: "flannel.alpha.coreos.com/backend-data", 6: "flannel.alpha.coreos.com/backend-v6-data" },
  calico: { 4: "projectcalico.org/WireguardPublicKey", 6: "projectcalico.org/WireguardPublicKeyV6" },
  cilium: { 4: "network.cilium.io/wg-pub-key", 6: "network.cilium.io/wg-pub-key" },
};

/** `keyHolders` are the objects that carry the keys, under the nodes' names. */
export function unencrypted(cni: Cni, families: number[], names: string[], keyHolders: AnyObject[]): string[] {
  const annotations = new Map(keyHolders.map(({ metadata }) => [metadata.name, metadata.annotations]));
  return names.flatMap((name) => {
    const lacking = families.filter((family) => {
      const value = annotations.get(name)?.[KEY_ANNOTATIONS[cni][family] ?? ""];
      return cni === "flannel" ? !value?.includes("PublicKey") : !value;
    });
    return lacking.length > 0 ? [`${name} (${lacking.map((family) => `IPv${family}`).join(", ")})`] : [];
  });
}

async function obstacle(api: Api, { cni, families }: Inputs): Promise<string | undefined> {
  const nodes = await itemsAt(api, "/api/v1/nodes", node);
  const keyHolders = cni === "cilium" ? await itemsAt(api, "/apis/cilium.io/v2/ciliumnodes", anyObject) : nodes;
  const names = nodes.filter(isReady).map(({ metadata }) => metadata.name);
  const found = unencrypted(cni, families, names, keyHolders);
  return found.length > 0 ? `traffic is not encrypted on ${found.join(", ")}` : undefined;
}

export const encryptionProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  async apply(given, { peers }) {
    const api = await findApi(peers);
    const explain = (): string =>
      `Check that \`modprobe wireguard\` works on those nodes (for a container, on its host), read the logs of ${given.cni}, ` +
      "then run `pulumi up` again.";
    const seconds = peers.startTimeout;
    await waitUntil({ node: "cluster", what: "WireGuard keys", seconds, explain }, () => obstacle(api, given));
    return {};
  },
});
