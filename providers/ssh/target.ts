import * as z from "zod";
import { BECOME_METHODS } from "../../config/sections/ssh";

export const login = z.object({
  host: z.string(),
  user: z.string().optional(),
  port: z.number().optional(),
  privateKeyFile: z.string().optional(),
  privateKey: z.string().optional(),
  password: z.string().optional(),
  become: z.enum(BECOME_METHODS).optional(),
  sudoPassword: z.string().optional(),
  proxyJump: z.string().optional(),
  /** The key that the host must show. Unset, the first one seen is accepted. */
  hostKey: z.string().optional(),
});

/** A machine, as every resource on it stores it. */
export const target = z.object({
  cluster: z.string(),
  name: z.string(),
  ssh: login,
  /** The identity of a machine that was created for the node. A new one means a blank machine with a new host key. */
  instance: z.string().optional(),
  paused: z.boolean().optional(),
});

export type Login = z.output<typeof login>;
export type Target = z.output<typeof target>;

/** The keys of a login that are always secrets. */
export const LOGIN_SECRETS = { privateKey: true, password: true, sudoPassword: true } as const;

export function secretsOf({ privateKey, password, sudoPassword }: Login): string[] {
  return [privateKey, password, sudoPassword].filter((secret) => secret !== undefined);
}

/** The same for logins that lead to the same account. */
export function routeKey({ host, port, user, proxyJump }: Login): string {
  return JSON.stringify([host, port, user, proxyJump]);
}

/** The host key to insist on: a pinned one, else the remembered one while the machine is the same. */
export function expectedHostKey(now: Target, before: Target | undefined, remembered?: string): string | undefined {
  return now.ssh.hostKey ?? (before && before.instance === now.instance ? remembered : undefined);
}

export function withHostKey(node: Target, hostKey: string | undefined): Target {
  return { ...node, ssh: { ...node.ssh, hostKey } };
}
