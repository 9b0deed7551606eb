// The resource that lets the SSH user run kubectl on a server without sudo.
import * as z from "zod";
import { file } from "../ledger/file";
import type { Item } from "../ledger/kind";
import { item } from "../ledger/kind";
import { differences, reconcile, release } from "../ledger/reconcile";
import { nodeProvider, ownerOf } from "../on-node";
import { sh } from "../remote/shell";
import { target } from "../remote/target";
import { note } from "../report";
import { kubeconfigCopyKind } from "./kubeconfig-copy";

const inputs = z.object({
  node: target,
  /** Values whose change can renew the certificate that is copied. */
  renewedBy: z.array(z.string()),
});

/** Remembered, so that a colleague with another login finds no drift. */
const results = z.object({ user: z.string().optional() });

export type UserKubeconfigInputs = z.output<typeof inputs>;

const SUBJECT = "user-kubeconfig";

const PROFILE = `# Written by k3s-pulumi. Without this, k3s's kubectl reads a file that only root may.
if [ -z "\${KUBECONFIG-}" ] && [ -r "$HOME/.kube/config" ]; then export KUBECONFIG="$HOME/.kube/config"; fi
`;

function itemsOf(user: string): Item[] {
  return [item(kubeconfigCopyKind, user, null), ...file("/etc/profile.d/k3s-kubeconfig.sh", PROFILE)];
}

export const userKubeconfigProvider = nodeProvider<UserKubeconfigInputs, z.output<typeof results>>({
  inputs,
  results,

  async apply(machine, { node }, previous) {
    const kept = previous?.node.ssh.user === node.ssh.user ? previous?.user : undefined;
    const user = kept ?? (await machine.run("asking who logged in", sh`printf %s "\${SUDO_USER:-root}"`));
    await reconcile(machine, ownerOf(node, SUBJECT), itemsOf(user));
    const { source, copy, home } = await kubeconfigCopyKind.observe(machine, user, {});
    if (copy !== source) note(node.name, `${home}/.kube/config on ${node.name} is the user's own, and is left alone`);
    return { user };
  },

  inspect: async (machine, { node, user }) => (user ? differences(machine, ownerOf(node, SUBJECT), itemsOf(user)) : []),
  remove: (machine, { node }) => release(machine, ownerOf(node, SUBJECT)),
});
