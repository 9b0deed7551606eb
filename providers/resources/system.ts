// The operating system, readied for k3s: packages, modules, the firewall, and the user's mounts, files and services.
import * as z from "zod";
import { inspectSubjects } from "../host/changes";
import { mountSubjects } from "../host/prep/mounts";
import type { SystemInputs } from "../host/prep/settings";
import { systemInputs } from "../host/prep/settings";
import { SYSTEM_PARTS, SYSTEM_SUBJECTS } from "../host/prep/system";
import { requireFilesInReach } from "../host/prep/system/files";
import { prepareSystem, unprepare } from "../procedures/node/life";
import { peers } from "../procedures/peers";
import { systemEffects } from "../procedures/preview/system-changes";
import type { WithContext } from "../pulumi/context";
import { nodeProvider } from "../pulumi/node-provider";
import type { WithOutlook } from "../pulumi/preview";
import { doubtsIn } from "../pulumi/preview";

const context = z.object({
  peers,
  /** The bytes of the user's files in base64, by path. */
  contents: z.record(z.string(), z.string()).optional(),
});

type Context = z.output<typeof context>;
export type SystemArgs = WithContext<SystemInputs, Context> & WithOutlook;

export const systemProvider = nodeProvider<SystemInputs, object, Context>({
  inputs: systemInputs,
  context,
  owns: SYSTEM_PARTS,
  isAlwaysRecorded: true,
  inspect: async (machine, state) =>
    inspectSubjects(machine, state, [...SYSTEM_SUBJECTS, ...(await mountSubjects(machine, state))]),
  effects: (state, news) => systemEffects(state, news as SystemInputs, doubtsIn(state)),
  apply: (machine, inputs, { peers, contents }) =>
    prepareSystem(machine, { ...inputs, contents }, peers).then(() => ({})),
  async remove(machine, { node }) {
    await requireFilesInReach(machine);
    await unprepare(machine, node, SYSTEM_PARTS);
  },
});
