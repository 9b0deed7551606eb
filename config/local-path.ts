import { homedir } from "node:os";
import { resolve } from "node:path";

/** A path on the operator's machine: `~` is their home, and a relative one starts at the project. */
export function localPath(path: string): string {
  return resolve(path.replace(/^~(?=$|\/)/, () => homedir()));
}
