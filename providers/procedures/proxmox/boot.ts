// Waiting for a machine that Proxmox has just created or changed.
import { waitUntil } from "../../common/wait";
import { serviceOf } from "../../host/k3s/paths";
import { servicesOf, serviceStatus } from "../../host/os/services";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { reachServer } from "../rollout/servers";

const START_SECONDS = 900;

/** sshd answers while cloud-init is still upgrading packages. */
export function awaitCloudInit(machine: Machine): Promise<void> {
  const explain = (): string => "See /var/log/cloud-init-output.log there.";
  return waitUntil({ node: machine.name, what: "cloud-init", seconds: START_SECONDS, explain }, async () => {
    const { stdout } = await machine.attempt("asking cloud-init", sh`cloud-init status`);
    return stdout.includes("status: running") ? "it is still running" : undefined;
  });
}

/** The next server's machine is changed only after this one is back. */
export async function awaitServer(machine: Machine, node: Target): Promise<void> {
  const api = await reachServer(node);
  if (!api) return;
  await machine.attempt("waiting for the boot", servicesOf(machine.facts).boot.wait, 150);
  if (!(await serviceStatus(machine, serviceOf("server"))).active) return;
  await waitUntil({ node: node.name, what: "k3s to be back", seconds: START_SECONDS }, () => api.obstacle());
}
