// `k3s-pulumi restore` runs `pulumi up` with a request in its environment. Every resource then applies itself again,
// and the cluster is founded from the snapshot.
import * as z from "zod";

export const RESTORE_VARIABLE = "K3S_PULUMI_RESTORE";

const request = z.object({
  /** The decrypted snapshot on the operator's machine. */
  path: z.string(),
  /** Its name on the server, by which k3s tells whether it is compressed. */
  name: z.string(),
  sha256: z.string(),
  datastore: z.enum(["etcd", "sqlite"]),
  tokenHash: z.string(),
  /** The SSH hosts of the servers that the operator agreed to overwrite. */
  hosts: z.array(z.string()),
});

export type RestoreRequest = z.output<typeof request>;

export function restoreRequest(): RestoreRequest | undefined {
  const text = process.env[RESTORE_VARIABLE];
  return text ? request.parse(JSON.parse(text)) : undefined;
}

/** Whether the cluster of these servers is being restored; a program may hold others. */
export function isRestoring(servers: { ssh: { host: string } }[]): boolean {
  const hosts = restoreRequest()?.hosts ?? [];
  return servers.some(({ ssh }) => hosts.includes(ssh.host));
}
