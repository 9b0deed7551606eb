// The server that the kubeconfig points at. It stays the same for as long as that server is in use.
import { isIP } from "node:net";
import * as z from "zod";
import { isKnown } from "../lifecycle";
import { sshRoute } from "../remote/ssh-command";
import type { Login } from "../remote/target";

export const endpoint = z.object({ node: z.string(), host: z.string() });

type Endpoint = z.output<typeof endpoint>;
type Members = Record<string, { role: string; paused?: boolean; ssh: Login }>;

export async function chooseEndpoint(
  members: Members,
  before: { members?: Members; endpoint?: Endpoint },
): Promise<Endpoint | undefined> {
  const inUse = Object.entries(members).filter(([, { role, paused }]) => role === "server" && !paused);
  const chosen =
    inUse.find(([name]) => name === before.endpoint?.node) ??
    inUse.find(([name]) => before.members?.[name]) ??
    inUse[0];
  if (!chosen) return undefined;
  const [node, { ssh }] = chosen;
  // Another operator's ssh config may resolve an alias otherwise, which must not show as a change.
  if (node === before.endpoint?.node && before.members?.[node]?.ssh.host === ssh.host) return before.endpoint;
  return {
    node,
    host: isIP(ssh.host) || !isKnown(ssh.host) ? ssh.host : (await sshRoute({ host: ssh.host })).hostname,
  };
}
