// Swap that is in use now.
import * as z from "zod";
import type { Kind } from "../../../ledger/kind";
import { UNDO_STAGE } from "../../../ledger/kind";
import { sh } from "../../../ssh/shell";
import { unescapeOctal } from "../../os/mounts";
import { servicesOf } from "../../os/services";

export interface ActiveSwap {
  areas: Map<string, { usedKiB: number; priority: number }>;
  availableKiB: number;
}

export const ACTIVE_SWAP_SCRIPT = sh`grep -hs -e ^/ -e ^MemAvailable: /proc/swaps /proc/meminfo || :`;

export function parseActiveSwap(output: string): ActiveSwap {
  const rows = [...output.matchAll(/^(\/\S+)\s+\w+\s+\d+\s+(\d+)\s+(-?\d+)$/gm)];
  return {
    areas: new Map(
      rows.map(([, path = "", used, priority]) => [
        unescapeOctal(path),
        { usedKiB: Number(used), priority: Number(priority) },
      ]),
    ),
    availableKiB: Number(/^MemAvailable:\s+(\d+)/m.exec(output)?.[1] ?? Infinity),
  };
}

export const swapOffKind: Kind<null, ActiveSwap, { priority: number }> = {
  name: "swap-off",
  saved: z.object({ priority: z.number() }),
  undoStage: UNDO_STAGE.resumed,
  observe: async (machine) => parseActiveSwap(await machine.run("reading /proc/swaps", ACTIVE_SWAP_SCRIPT)),

  change(path, _want, { areas, availableKiB }, saved) {
    const area = areas.get(path);
    if (!area) return undefined;
    const used = [...areas.values()].reduce((sum, { usedKiB }) => sum + usedKiB, 0);
    const advice = `there is not enough free memory to take back the ${Math.ceil(used / 1024)} MiB in swap; stop something, or set prep.swap: keep`;
    // swapoff exits with 2 when memory runs out, unless the kernel kills it first.
    const turnOff = sh`swapoff ${path} || { case $? in 2 | 137) echo ${advice} >&2 ;; esac; exit 1; }`;
    return {
      what: `swap is on at ${path}`,
      saved: saved ?? { priority: area.priority },
      script: used > availableKiB ? sh`echo ${advice} >&2; exit 1` : turnOff,
      seconds: 900,
    };
  },

  // A zram device has to be set up again by its unit. What neither way brings back returns with the next boot.
  undo(path, { areas }, { priority }, facts) {
    if (areas.has(path)) return undefined;
    return {
      what: `switching swap on at ${path}`,
      script: sh`swapon ${priority >= 0 ? ["-p", priority] : []} ${path} ||
  ${servicesOf(facts).swap.start(path)} || :`,
      seconds: 120,
    };
  },
};
