// Waits for a machine that Proxmox has just created or changed, and so may have restarted.
import * as z from "zod";
import { reachServer } from "../cluster/api";
import { unitOf } from "../k3s/layout";
import { observeUnit } from "../ledger/unit";
import { defineProvider } from "../lifecycle";
import type { Machine } from "../remote/machine";
import { awaitMachine } from "../remote/pool";
import { sh } from "../remote/shell";
import type { Target } from "../remote/target";
import { expectedHostKey, target, withHostKey } from "../remote/target";
import { waitUntil } from "../wait";

const SSH_SECONDS = 300;
const START_SECONDS = 900;

const inputs = z.object({ node: target, /** A hash of the machine's settings. */ settings: z.string() });
const results = z.object({ hostKey: z.string().optional() });

export type BootInputs = z.output<typeof inputs>;

/** sshd answers while cloud-init is still upgrading packages. */
function awaitCloudInit(machine: Machine): Promise<void> {
  const explain = (): string => "See /var/log/cloud-init-output.log there.";
  return waitUntil({ node: machine.name, what: "cloud-init", seconds: START_SECONDS, explain }, async () => {
    const { stdout } = await machine.attempt("asking cloud-init", sh`cloud-init status`);
    return stdout.includes("status: running") ? "it is still running" : undefined;
  });
}

/** The next server's machine is changed only after this one is back. */
async function awaitServer(machine: Machine, node: Target): Promise<void> {
  const api = await reachServer(node);
  if (!api) return;
  await machine.attempt("waiting for the boot", sh`timeout 120 systemctl is-system-running --wait`, 150);
  if (!(await observeUnit(machine, unitOf("server"))).active) return;
  await waitUntil({ node: node.name, what: "k3s to be back", seconds: START_SECONDS }, () => api.obstacle());
}

export const bootProvider = defineProvider<BootInputs, z.output<typeof results>>({
  inputs,
  results,
  async apply({ node }, previous) {
    const expected = withHostKey(node, expectedHostKey(node, previous?.node, previous?.hostKey));
    if (node.paused) return { hostKey: expected.ssh.hostKey };
    const machine = await awaitMachine(expected, SSH_SECONDS);
    await awaitCloudInit(machine);
    await awaitServer(machine, expected);
    return { hostKey: expected.ssh.hostKey ?? machine.session.hostKey };
  },
});
