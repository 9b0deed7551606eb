import { whileDrained } from "../../cluster/disruption";
import type { Peers } from "../../cluster/peers";
import { hasJoined } from "../../k3s/standing";
import { Unreachable } from "../../remote/login-errors";
import type { Machine } from "../../remote/machine";
import { awaitMachine, connect } from "../../remote/pool";
import { sh } from "../../remote/shell";
import { Failure, progress } from "../../report";
import type { SystemInputs } from "./inputs";

/** Says why a change is not yet in effect. It asks the machine, so an interrupted run forgets no reboot. */
export type RebootReason = (machine: Machine, inputs: SystemInputs) => Promise<string | undefined>;

const BOOT_SECONDS = 900;

async function reboot(machine: Machine, { node }: SystemInputs): Promise<void> {
  // The connection may go before the answer comes.
  await machine.run("rebooting", sh`systemctl reboot --no-block`).catch((error) => {
    if (!(error instanceof Unreachable)) throw error;
  });
  machine.session.shell.close();
  await awaitMachine(node, BOOT_SECONDS, machine.facts.bootId);
}

export async function rebootIfNeeded(machine: Machine, inputs: SystemInputs, reasons: RebootReason[]): Promise<void> {
  const pendingOn = async (now: Machine): Promise<string> =>
    (await Promise.all(reasons.map((reason) => reason(now, inputs)))).filter(Boolean).join(", and ");
  const why = await pendingOn(machine);
  if (!why) return;

  const joined = await hasJoined(machine);
  if (inputs.reboot === "never" || (joined && inputs.reboot !== "auto")) {
    return progress(machine.name, `note: needs a reboot, because ${why}; reboot it, or set k3s:prep.reboot to auto`);
  }
  progress(machine.name, `needs a reboot, because ${why}`);
  await whileDrained(machine, inputs.__peers as Peers, "rebooting", () => reboot(machine, inputs));
  const still = await pendingOn(await connect(inputs.node));
  if (still)
    throw new Failure(`${machine.name}: even after a reboot, ${still}. Mend that, or set k3s:prep.reboot to never.`);
}
