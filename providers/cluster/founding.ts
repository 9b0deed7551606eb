// The cluster's existence. Only this resource's create founds one, and it is never replaced or read as missing.
import * as z from "zod";
import { findForeign } from "../adoption/foreign";
import { plannedInstallation, stageInstallation } from "../k3s/install";
import type { InstallInputs } from "../k3s/inputs";
import { installInputs } from "../k3s/inputs";
import { found } from "../k3s/join";
import { hasJoined, standingOf } from "../k3s/standing";
import { defineProvider } from "../lifecycle";
import { connect } from "../remote/pool";
import { allReported, Failure } from "../report";
import { isRestoring, restoreRequest } from "../restore-request";
import { fixed, fixedRefusals } from "./fixed";
import type { Peers } from "./peers";
import { peers } from "./peers";
import { restore } from "./restore";
import { rotateToken } from "./token";

const inputs = z.object({
  cluster: z.string(),
  fixed,
  token: z.string(),
  adopted: z.literal(true).optional(),
  __destroyAdopted: z.boolean().optional(),
  __servers: z.array(installInputs).default([]),
  __peers: peers.optional(),
});

export type FoundingInputs = z.output<typeof inputs>;

/** A server that holds data was the founder in a run that did not finish, and carries on. */
async function chooseFounder(servers: InstallInputs[], dataDir: string): Promise<InstallInputs> {
  const standings = await allReported(
    servers.map(async ({ node }) => standingOf(await connect(node), "server", dataDir)),
  );
  return (servers.find((_, index) => standings[index]?.data) ?? servers[0]) as InstallInputs;
}

export const foundingProvider = defineProvider<FoundingInputs>({
  inputs,

  check(olds, news) {
    const [before, after] = [olds as Partial<FoundingInputs>, news as FoundingInputs];
    const reason = "Keep k3s:adopt, which guards this cluster against destroy, or set k3s:removal.destroyAdopted.";
    const unguarded =
      before.adopted && !after.adopted && !after.__destroyAdopted ? [{ property: "adopt", reason }] : [];
    return { refusals: [...fixedRefusals(before.fixed ?? {}, after.fixed), ...unguarded] };
  },

  async apply({ token, __servers, __peers }, previous) {
    const cluster = __peers as Peers;
    const request = isRestoring(cluster.servers) ? restoreRequest() : undefined;
    if (previous && !request) {
      if (token !== previous.token) await rotateToken(cluster, token);
      return {};
    }
    const founder = await chooseFounder(__servers, cluster.dataDir);
    const machine = await connect(founder.node);
    if (await findForeign(machine)) {
      if (request) throw new Failure(`${machine.name}: adopt this k3s with \`pulumi up\` before restoring onto it.`);
      return {};
    }
    const installation = await plannedInstallation(machine, founder);
    await stageInstallation(installation);
    if (request)
      await restore(
        installation,
        __servers.map(({ node }) => node),
        cluster,
        request,
      );
    else if (!(await hasJoined(machine))) await found(installation, cluster);
    return {};
  },
});
