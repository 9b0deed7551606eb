// The processes of one run, found by a variable that they all inherit, and so also when their parent is gone.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** The unit of the times in /proc. */
export const TICKS_PER_SECOND = 100;

function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return "";
  }
}

const commandOf = (pid: number): string => read(pid, "cmdline").replaceAll("\0", " ");

export class Processes {
  readonly env = { LAB_RUN: crypto.randomUUID() };
  readonly #others = new Set(this.#all());

  ids(): number[] {
    const isOurs = (pid: number): boolean => read(pid, "environ").includes(this.env.LAB_RUN);
    return this.#all().filter((pid) => !this.#others.has(pid) && isOurs(pid));
  }

  commands(): string[] {
    return this.ids().map(commandOf);
  }

  /** How long each has run on a processor so far. */
  processorTimes(): { pid: number; command: string; seconds: number }[] {
    return this.ids().flatMap((pid) => {
      const command = commandOf(pid);
      const [user, system] = read(pid, "stat").split(") ").at(-1).split(" ").slice(11).map(Number);
      return command && user >= 0 ? [{ pid, command, seconds: (user + system) / TICKS_PER_SECOND }] : [];
    });
  }

  kill(): void {
    for (const pid of this.ids()) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has ended by itself.
      }
    }
  }

  /** The most memory in MB that they held together, with shared pages counted once, until `end`. */
  async peakMemory(end: Promise<unknown>): Promise<number> {
    const kilobytes = (pid: number): number => Number(/^Pss: +(\d+)/m.exec(read(pid, "smaps_rollup"))?.[1] ?? 0);
    let peak = 0;
    for (let ended = false; !ended;) {
      const began = performance.now();
      const total = this.ids().reduce((sum, pid) => sum + kilobytes(pid), 0);
      peak = Math.max(peak, total);
      // Looking takes at most a twentieth of one processor from the run.
      const pause = Math.max(100, 20 * (performance.now() - began));
      ended = await Promise.race([end.then(() => true), sleep(pause, false)]);
    }
    return peak / 1000;
  }

  #all(): number[] {
    return readdirSync("/proc").map(Number).filter(Number.isInteger);
  }
}
