// The kernel's table of mounts.
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

/** Tables under /proc write a space in a path as `\040`. */
export function unescapeOctal(path: string): string {
  return path.replace(/\\([0-7]{3})/g, (_escape, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
}

export interface MountEntry {
  path: string;
  type: string;
  source: string;
  /** The options of the mount itself, without those of its filesystem. */
  flags: string[];
}

/** In the order of their mounting. */
export function parseMountTable(text: string): MountEntry[] {
  return text.split("\n").flatMap((line) => {
    const fields = line.split(" ").map(unescapeOctal);
    const [path, flags = ""] = fields.slice(4);
    const [type = "", source = ""] = fields.slice(fields.indexOf("-", 6) + 1);
    return path ? { path, type, source, flags: flags.split(",") } : [];
  });
}

/** Mount points in the order of their mounting, one entry for each mount. */
export const parseMountInfo = (text: string): string[] => parseMountTable(text).map(({ path }) => path);

/** Readings that have been asked for and not yet sent. */
const unsent = new WeakMap<Machine, Promise<string>>();

/** Read from the kernel's table, because touching a dead NFS mount would hang. Those who ask together share one reading. */
function mountInfo(machine: Machine): Promise<string> {
  const send = (): Promise<string> => {
    unsent.delete(machine);
    return machine.run("listing mounts", sh`cat /proc/self/mountinfo`);
  };
  const reading = unsent.get(machine) ?? Promise.resolve().then(send);
  unsent.set(machine, reading);
  return reading;
}

export const mountTable = (machine: Machine): Promise<MountEntry[]> => mountInfo(machine).then(parseMountTable);
export const mountPoints = (machine: Machine): Promise<string[]> => mountInfo(machine).then(parseMountInfo);
