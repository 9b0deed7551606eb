// `k3s-pulumi restore` runs `pulumi up` with a request in its environment. Every resource then applies itself again,
// and the cluster is initialized from the snapshot.
import * as z from "zod";
import type { Login } from "../ssh/target";

export const RESTORE_VARIABLE = "K3S_PULUMI_RESTORE";

const request = z.object({
  /** The name that k3s gave the snapshot, which tells whether it is compressed. */
  name: z.string(),
  /** The decrypted snapshot on the user's machine. Without it, the snapshot is in the cluster's S3 bucket. */
  file: z.object({ path: z.string(), sha256: z.string() }).optional(),
  datastore: z.enum(["etcd", "sqlite"]),
  tokenHash: z.string(),
  /** The `routeTo` each server that the user agreed to overwrite. Empty in the preview that finds them. */
  servers: z.array(z.string()),
});

export type RestoreRequest = z.output<typeof request>;

export function restoreRequest(): RestoreRequest | undefined {
  const text = process.env[RESTORE_VARIABLE];
  return text ? request.parse(JSON.parse(text)) : undefined;
}

type Server = { ssh: Login };

/** One host name can be several machines, behind different ports or bastions. */
export function routeTo({ ssh }: Server): string {
  return JSON.stringify([ssh.host, ssh.port, ssh.proxyJump]);
}

/** Whether the cluster of these servers is being restored; a program may hold others. */
export function isRestoring(servers: Server[]): boolean {
  const chosen = restoreRequest()?.servers ?? [];
  return servers.some((server) => chosen.includes(routeTo(server)));
}

/** Whether this is the preview in which `restore` looks for the servers. It changes nothing. */
export function isPlanningRestore(): boolean {
  return restoreRequest()?.servers.length === 0;
}
