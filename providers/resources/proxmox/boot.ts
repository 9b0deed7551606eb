// Waits for a machine that Proxmox has just created or changed, and so may have restarted.
import * as z from "zod";
import { awaitCloudInit, awaitServer } from "../../procedures/proxmox/machines";
import { defineProvider } from "../../pulumi/provider";
import { awaitMachine } from "../../ssh/pool";
import { expectedHostKey, target, withHostKey } from "../../ssh/target";

const SSH_SECONDS = 300;

const inputs = z.object({ node: target, /** A hash of the machine's settings. */ settings: z.string() });
const results = z.object({ hostKey: z.string().optional() });

export type BootInputs = z.output<typeof inputs>;

export const bootProvider = defineProvider<BootInputs, z.output<typeof results>>({
  inputs,
  results,
  async apply({ node }, _context, previous) {
    const expected = withHostKey(node, expectedHostKey(node, previous?.node, previous?.hostKey));
    if (node.paused) return { hostKey: expected.ssh.hostKey };
    const machine = await awaitMachine(expected, SSH_SECONDS);
    await awaitCloudInit(machine);
    await awaitServer(machine, expected);
    return { hostKey: expected.ssh.hostKey ?? machine.connection.hostKey };
  },
});
