// Whether Pulumi reaches the API directly or through a server's SSH. It is kept in state, so that all users agree.
import * as z from "zod";
import { defineProvider } from "../pulumi/provider";
import { isKnown } from "../pulumi/sdk-internals";
import { sshRoute } from "../ssh/ssh-command";
import type { Target } from "../ssh/target";
import { target } from "../ssh/target";

const inputs = z.object({
  /** Given as the server to go through; `check` makes it false when no tunnel is needed. */
  through: z.union([target, z.literal(false)]),
  /** The server's SSH host, when it is reached directly. */
  direct: z.string().optional(),
  /** Set when the stack file asks for the tunnel. */
  always: z.boolean().optional(),
});

export type ApiRouteInputs = z.output<typeof inputs>;

export async function chooseRoute(before: Partial<ApiRouteInputs>, now: ApiRouteInputs): Promise<ApiRouteInputs> {
  // A preview that changes any node does not know the server, and must not make every addon unknown with it.
  if (!isKnown(now.through))
    return before.through === undefined || before.always !== now.always ? now : { ...now, ...before };
  const { host, proxyJump } = (now.through as Target).ssh;
  if (now.always || proxyJump) return now;

  const decidedByConfig = before.through && (before.always || before.through.ssh.proxyJump);
  if (before.through && !decidedByConfig && before.through.ssh.host === host) return now;
  const isDirect = before.direct === host || !(await sshRoute({ host })).proxied;
  return isDirect ? { through: false, direct: host } : now;
}

export const apiRouteProvider = defineProvider<ApiRouteInputs>({
  inputs,
  check: async (olds, news) => ({ inputs: await chooseRoute(olds, news as ApiRouteInputs) }),
  apply: () => Promise.resolve({}),
});
