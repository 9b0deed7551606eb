import { Failure, progress } from "../../common/report";
import { hasJoined } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import type { RebootReason, SystemInputs } from "../../host/prep/settings";
import { rulesInOtherBackend } from "../../host/prep/system/iptables";
import { cloudSetupRuleRemains } from "../../host/prep/system/network-manager";
import { memoryCgroupIsOff } from "../../host/prep/system/raspberry-pi";
import { Unreachable } from "../../ssh/login-errors";
import type { Machine } from "../../ssh/machine";
import { awaitMachine, connect } from "../../ssh/pool";
import type { Peers } from "../peers";
import { finishEarlierReboot, whileDrained } from "../rollout/disruption";

const BOOT_SECONDS = 900;
const REASONS: RebootReason[] = [memoryCgroupIsOff, rulesInOtherBackend, cloudSetupRuleRemains];

export async function reboot(machine: Machine, { node }: Pick<SystemInputs, "node">): Promise<void> {
  // The connection may go before the answer comes.
  await machine.run("rebooting", servicesOf(machine.facts).boot.reboot).catch((error) => {
    if (!(error instanceof Unreachable)) throw error;
  });
  machine.connection.close();
  await awaitMachine(node, BOOT_SECONDS, machine.facts.bootId);
}

export async function rebootIfNeeded(machine: Machine, inputs: SystemInputs, peers: Peers): Promise<void> {
  const pendingOn = async (now: Machine): Promise<string> =>
    (await Promise.all(REASONS.map((reason) => reason(now, inputs)))).filter(Boolean).join(", and ");
  const why = await pendingOn(machine);
  if (!why) return inputs.reboot === "auto" ? finishEarlierReboot(machine, peers) : undefined;

  const joined = await hasJoined(machine);
  if (inputs.reboot === "never" || (joined && inputs.reboot !== "auto")) {
    return progress(machine.name, `note: needs a reboot, because ${why}; reboot it, or set k3s:prep.reboot to auto`);
  }
  progress(machine.name, `needs a reboot, because ${why}`);
  await whileDrained(machine, peers, "rebooting", () => reboot(machine, inputs));
  const still = await pendingOn(await connect(inputs.node));
  if (still)
    throw new Failure(`${machine.name}: even after a reboot, ${still}. Fix that, or set k3s:prep.reboot to never.`);
}
