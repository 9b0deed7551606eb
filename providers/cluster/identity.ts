// The cluster's id and token, saved before anything uses them.
import { randomBytes } from "node:crypto";
import * as z from "zod";
import { DEFAULT_DATA_DIRECTORY } from "../../config/k3s-conventions";
import { ledgerOf } from "../ledger/ledger";
import { defineProvider } from "../lifecycle";
import { connectIfThere } from "../remote/pool";
import { target } from "../remote/target";
import { allReported, Failure } from "../report";
import { isRestoring } from "../restore-request";
import { claimMemo } from "./node-identity";
import { storedToken } from "./token";

const server = target.pick({ name: true, ssh: true });

const inputs = z.object({
  name: z.string(),
  adopt: z.literal(true).optional(),
  __servers: z.array(server).default([]),
  __dataDir: z.string().default(DEFAULT_DATA_DIRECTORY),
});

const results = z.object({ cluster: z.string(), token: z.string() });

export type IdentityInputs = z.output<typeof inputs>;
export type IdentityResults = z.output<typeof results>;

/** What the servers say of the cluster that they are already in. */
async function liveIdentity({ __servers, __dataDir }: IdentityInputs): Promise<Partial<IdentityResults>> {
  const answers = await allReported(
    __servers.map(async (node) => {
      const machine = await connectIfThere(node);
      return (
        machine && {
          cluster: claimMemo.read(await ledgerOf(machine))?.cluster,
          token: await storedToken(machine, __dataDir),
        }
      );
    }),
  );
  if (__servers.length > 0 && !answers.some(Boolean))
    throw new Failure("No server answers over SSH, so there is nothing to adopt.");
  return {
    cluster: answers.find((answer) => answer?.cluster)?.cluster,
    token: answers.find((answer) => answer?.token)?.token,
  };
}

export const identityProvider = defineProvider<IdentityInputs, IdentityResults>({
  inputs,
  results,

  // An update would make the id unknown in preview, and so show every resource as changing.
  check: (olds, news) => ({ inputs: olds.adopt ? { ...news, adopt: true } : news }),

  async apply(given, previous) {
    const looking = given.adopt ? !previous?.adopt : !previous && isRestoring(given.__servers);
    const live = looking ? await liveIdentity(given) : {};
    return {
      cluster: live.cluster ?? previous?.cluster ?? randomBytes(6).toString("hex"),
      token: live.token ?? previous?.token ?? randomBytes(24).toString("hex"),
    };
  },
});
