// Pulumi compares a chart's version and values but not its files, so an edit of a local chart needs a sign of its own.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { fingerprint, sha256 } from "../../../providers/common/fingerprint";

/** Of a folder or a packed chart. Hidden files, such as an editor's or git's, do not count. */
export function chartDigest(path: string): string {
  if (!statSync(path).isDirectory()) return sha256(readFileSync(path)).slice(0, 12);
  const names = globSync("**", { cwd: path, ignore: ["**/node_modules/**"] }).sort();
  return fingerprint(names.map((name) => [name, sha256(readFileSync(join(path, name)))])).slice(0, 12);
}
