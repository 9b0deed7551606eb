// The kernel's table of mounts.
import { isWithin } from "../../../config/sections/mounts";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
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

export const isNfs = ({ type }: MountEntry): boolean => type === "nfs" || type === "nfs4";

/** For a path without links. Of mounts on top of each other, the last is the one in use. */
export function mountHolding(path: string, table: MountEntry[]): MountEntry | undefined {
  const above = table.filter((mount) => mount.path === "/" || isWithin(path, mount.path));
  return above.toSorted((a, b) => a.path.length - b.path.length).at(-1);
}

/** A test that does not touch the path. */
export function isMounted(path: string): Script {
  const escaped = path.replace(/[ \t\n\\]/g, (sign) => `\\${sign.charCodeAt(0).toString(8).padStart(3, "0")}`);
  return sh`cut -d ' ' -f 2 /proc/mounts | grep -qxF ${escaped}`;
}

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
