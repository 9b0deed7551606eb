import { Failure } from "../../common/report";
import type { HookCall, HookName } from "../../host/runtime/hook";
import { hookScript, KILL_AFTER_SECONDS } from "../../host/runtime/hook";
import { Unreachable } from "../../ssh/login-errors";
import { connect } from "../../ssh/pool";
import { isLost } from "../run";

/** Gives what the hook printed. */
export async function runHook(name: HookName, call: HookCall): Promise<string> {
  const { node, seconds } = call;
  if (node.paused || isLost(node)) return "";
  const machine = await connect(node).catch((error: Error) => {
    if (name !== "beforeRemoval" || !(error instanceof Unreachable)) throw error;
    throw new Failure(`${error.message}\nTo go on without its ${name} hook, set K3S_LOST_NODES=${node.name}.`);
  });
  return machine.run(`the ${name} hook`, hookScript(name, call), seconds + 2 * KILL_AFTER_SECONDS);
}
