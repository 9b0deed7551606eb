import { isIP } from "node:net";
import type * as z from "zod";
import { choice, later, line, matching, option, optionalSection, port, secret, text } from "../values";

const USER = /^(?!-)[^\s"'`$\\%;:|&<>()]+$/;
const PUBLIC_KEY = /^(?:\S+\s+)??((?:ssh|ecdsa|sk)-\S+)\s+([A-Za-z0-9+/]+=*)(?:\s.*)?$/s;

/** A public key as `type base64`. A `.pub` file's comment or `ssh-keyscan`'s host name may be around it. */
const hostKey = text
  .transform((key) => key.trim())
  .pipe(matching(PUBLIC_KEY, 'a public key such as "ssh-ed25519 AAAA…" (a fingerprint is not enough)'))
  .transform((key) => key.replace(PUBLIC_KEY, "$1 $2"));

export const BECOME_METHODS = ["sudo", "doas", "su"] as const;

export const ssh = optionalSection({
  user: option(matching(USER, "a user name").optional(), "free", "The SSH user: root, or a user who can become root."),
  port: option(port.optional(), "free", "The SSH port."),
  privateKeyFile: option(line.optional(), "free", "The path of a private key on your machine."),
  privateKey: option(secret.optional(), "free", "The text of a private key without a passphrase. Set it as a secret."),
  password: option(
    later(line).optional(),
    "free",
    "The SSH user's password, to log in without a key. Set it as a secret.",
  ),
  become: option(
    choice(BECOME_METHODS).optional(),
    "free",
    "How the user becomes root: `sudo`, `doas` or `su`. By default sudo, or doas on a machine that has no sudo.",
  ),
  sudoPassword: option(
    later(line).optional(),
    "free",
    "The password that sudo or doas asks for, if it is not `password`. With su, root's password. Set it as a secret.",
  ),
  proxyJump: option(
    matching(/^[\w[][\w.@:,[\]/-]*$/, "a jump host such as ops@bastion:22").optional(),
    "free",
    "Jump hosts (bastions), in the format of `ssh -J`.",
  ),
  hostKey: option(
    later(hostKey).optional(),
    "free",
    "The machine's public host key. By default, the key is trusted on first use and saved.",
  ),
});

export type SshConfig = z.output<typeof ssh>;

export interface Destination {
  host: string;
  user?: string;
  port?: number;
}

/** Reads `host`, `user@host`, `host:port` and `user@[IPv6]:port`. */
export function parseDestination(destination: string): Destination | undefined {
  const [, user, rest = ""] = /^(?:(.+)@)?(.*)$/.exec(destination.trim().replace(/^ssh:\/\//, "")) ?? [];
  const [, bracketed, plain, digits] = isIP(rest)
    ? [rest, rest]
    : (/^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(rest) ?? []);
  const host = bracketed ?? plain ?? "";
  const isName = /^\w[\w.-]*$/.test(host) && !/^[\d.]+$/.test(host);
  if (!(isIP(host) || isName) || (user && !USER.test(user))) return undefined;
  if (digits && !port.safeParse(digits).success) return undefined;
  return { host, ...(user && { user }), ...(digits && { port: Number(digits) }) };
}

export const destination = later(
  text.refine((value) => parseDestination(value), "is not an address, a host name or user@host:port"),
);
