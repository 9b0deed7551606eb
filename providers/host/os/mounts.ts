// The kernel's table of mounts.
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

/** Tables under /proc write a space in a path as `\040`. */
export function unescapeOctal(path: string): string {
  return path.replace(/\\([0-7]{3})/g, (_escape, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
}

/** Mount points in the order of their mounting, one entry for each mount. */
export function parseMountInfo(text: string): string[] {
  return text
    .split("\n")
    .flatMap((line) => line.split(" ").slice(4, 5))
    .map(unescapeOctal);
}

/** Read from the kernel's table, because touching a dead NFS mount would hang. */
export async function mountPoints(machine: Machine): Promise<string[]> {
  return parseMountInfo(await machine.run("listing mounts", sh`cat /proc/self/mountinfo`));
}
