// Waits for a machine that Proxmox has just created or changed, and so may have restarted.
import * as z from "zod";
import { fitNewContainer, newContainer } from "../../procedures/proxmox/first-boot";
import { awaitCloudInit, awaitServer, keepHostKeys } from "../../procedures/proxmox/machines";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";
import { awaitMachine } from "../../ssh/pool";
import { expectedHostKey, target, withHostKey } from "../../ssh/target";

const SSH_SECONDS = 300;

const inputs = z.object({ node: target, /** A hash of the machine's settings. */ settings: z.string() });
const context = z.object({ container: newContainer.optional() });

/** A machine from an earlier release lacks `isEdited` until its settings next change. */
const results = z.object({ hostKey: z.string().optional(), isEdited: z.boolean().optional() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type BootArgs = WithContext<Inputs, Context>;
export type BootResults = z.output<typeof results>;

export const bootProvider = defineProvider<Inputs, BootResults, Context>({
  inputs,
  context,
  results,
  async apply({ node }, { container }, previous) {
    const expected = withHostKey(node, expectedHostKey(node, previous?.node, previous?.hostKey));
    if (node.paused) return { hostKey: expected.ssh.hostKey };
    const hasAnswered = previous?.hostKey !== undefined && previous.node.instance === node.instance;
    if (container && !hasAnswered) await fitNewContainer(node.name, container);
    const machine = await awaitMachine(expected, SSH_SECONDS);
    await awaitCloudInit(machine);
    await keepHostKeys(machine);
    await awaitServer(machine, expected);
    return { hostKey: expected.ssh.hostKey ?? machine.connection.hostKey, isEdited: true };
  },
});
