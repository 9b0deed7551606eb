// The resource that lets the SSH user run kubectl on a server without sudo.
import * as z from "zod";
import { note } from "../common/report";
import { differences, reconcile } from "../host/changes";
import { kubeconfigCopyKind, userKubeconfigItems } from "../host/runtime/kubeconfig-copy";
import { ownerOf } from "../ledger/subject";
import { nodeProvider } from "../pulumi/node-provider";
import { sh } from "../ssh/shell";
import { target } from "../ssh/target";

const inputs = z.object({
  node: target,
  /** Values whose change can renew the certificate that is copied. */
  renewedBy: z.array(z.string()),
});

const results = z.object({
  /** Remembered, so that a colleague with another login finds no drift. */
  user: z.string().optional(),
  /** Absent while the profile is the first release's, which is no drift. */
  hasAlias: z.boolean().optional(),
});

export type UserKubeconfigInputs = z.output<typeof inputs>;

const SUBJECT = "user-kubeconfig";

export const userKubeconfigProvider = nodeProvider<UserKubeconfigInputs, z.output<typeof results>>({
  inputs,
  results,
  owns: [SUBJECT],
  stage: "k3s",

  async apply(machine, { node }, _context, previous) {
    const kept = previous?.node.ssh.user === node.ssh.user ? previous?.user : undefined;
    const user = kept ?? (await machine.run("asking who logged in", sh`printf %s "\${SUDO_USER:-root}"`));
    await reconcile(machine, ownerOf(node, SUBJECT), userKubeconfigItems(user, true));
    const { source, copy, home } = await kubeconfigCopyKind.observe(machine, user, {});
    if (copy !== source) note(node.name, `${home}/.kube/config on ${node.name} is the user's own, and is left alone`);
    return { user, hasAlias: true };
  },

  inspect: async (machine, { node, user, hasAlias = false }) =>
    user ? differences(machine, ownerOf(node, SUBJECT), userKubeconfigItems(user, hasAlias)) : [],
});
