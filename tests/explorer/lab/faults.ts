// A fault for one run in the lab.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkout } from "../../lab/harness/process";
import type { Fault } from "../steps";
import type { LabMachine } from "./machine";

export interface Armed {
  /** For the run. */
  env?: NodeJS.ProcessEnv;
  /** Ends the fault, and tells whether it struck. */
  end(): Promise<boolean>;
}

/** Here `step` is the whole name, and `skip` counts as `Visits` does. `rehearse` gives both. */
export async function arm(fault: Fault, machine: LabMachine, folder: string, hasPreview: boolean): Promise<Armed> {
  if (fault.how === "crash") return { end: await machine.crashK3s() };
  const [previewMark, struckMark] = [join(folder, "preview-to-come"), join(folder, "struck")];
  for (const mark of [previewMark, struckMark]) rmSync(mark, { force: true });
  if (hasPreview) writeFileSync(previewMark, "");
  const order = { ...fault, container: machine.node, lab: join(checkout, "scripts/lab"), previewMark, struckMark };
  return {
    env: {
      EXPLORER_FAULT: JSON.stringify(order),
      NODE_OPTIONS: `--import "${join(import.meta.dirname, "strike.mjs")}"`,
    },
    async end() {
      if (fault.how === "power-cut") await machine.powerOn();
      return existsSync(struckMark);
    },
  };
}
