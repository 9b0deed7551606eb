// The user's own commands, run over the same SSH as everything else.
import * as z from "zod";
import { REMOVAL_HOOK_FILE } from "../../../config/needs/runtime";
import { sha256 } from "../../common/fingerprint";
import { Failure } from "../../common/report";
import { LEDGER_DIRECTORY } from "../../ledger/ledger";
import { Unreachable } from "../../ssh/login-errors";
import { connect } from "../../ssh/pool";
import type { Script } from "../../ssh/shell";
import { emit, sh } from "../../ssh/shell";
import { target } from "../../ssh/target";
import { isLost } from "../run";

export const hookName = z.enum(["beforeInstall", "afterInstall", "beforeRemoval"]);
export const hookCall = z.object({
  node: target,
  role: z.string(),
  seconds: z.number(),
  /** Absent for `beforeRemoval`, whose text is on the node. */
  script: z.string().optional(),
});

export type HookName = z.output<typeof hookName>;
export type HookCall = z.output<typeof hookCall>;

export const KILL_AFTER_SECONDS = 10;

export function hookScript(name: HookName, { node, role, seconds, script }: HookCall): Script {
  // Output goes through a file, so that a daemon which the hook leaves running holds no pipe of ours.
  // At the timeout, the status is 124, or 143 with BusyBox.
  const log = `${LEDGER_DIRECTORY}/hook.log`;
  const run = (path: string): Script => sh`status=0
K3S_NODE=${node.name} K3S_ROLE=${role} timeout -k ${KILL_AFTER_SECONDS} ${seconds} sh -e ${path} >${log} 2>&1 || status=$?
if [ $status = 0 ]; then cat ${log}; else cat ${log} >&2; fi; rm -f ${log}
[ $status != 124 ] && [ $status != 143 ] || echo ${`it did not end within ${seconds} s; see k3s:hooks.timeout`} >&2`;
  if (script === undefined)
    return sh`[ -f ${REMOVAL_HOOK_FILE} ] || exit 0
${run(REMOVAL_HOOK_FILE)}; exit $status`;

  // Pulumi calls again whenever the login changes, so the node remembers which text has run.
  const [path, done] = [`${LEDGER_DIRECTORY}/${name}.sh`, `${LEDGER_DIRECTORY}/${name}.done`];
  return sh`[ "$(cat ${done} 2>/dev/null)" != ${sha256(script)} ] || exit 0
${emit(script)} >${path}
${run(path)}
rm -f ${path}; [ $status = 0 ] || exit $status
echo ${sha256(script)} >${done}`;
}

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
