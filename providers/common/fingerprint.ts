import { createHash } from "node:crypto";
import { isMap } from "../../config/values";

export function sha256(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}

/** Equal for equal JSON values, whatever the order of their keys. */
export function fingerprint(value: unknown): string {
  const sorted = (_key: string, item: unknown): unknown =>
    isMap(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  return sha256(JSON.stringify(value, sorted));
}
