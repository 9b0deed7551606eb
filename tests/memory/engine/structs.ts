// The SDK packs all properties into protobuf's `Struct`, which the model would only unpack again.
import { createRequire } from "node:module";

const fromSdk = createRequire(createRequire(__filename).resolve("@pulumi/pulumi"));

export const { Struct } = fromSdk("google-protobuf/google/protobuf/struct_pb");

/** What packing and unpacking gives: a copy with its keys sorted. */
function carried(value: unknown): unknown {
  if (value === null || ["string", "number", "boolean"].includes(typeof value)) return value;
  if (typeof value !== "object") throw new Error("Unexpected struct type.");
  if (Array.isArray(value)) return value.map(carried);
  const copy = {};
  for (const key of Object.keys(value).sort()) copy[key] = carried(value[key]);
  return copy;
}

/** Stands in for `Struct.fromJavaScript`, for a message that stays in this process and is read once. */
export function unpackedStruct(properties: object) {
  const copy = carried(properties);
  return Object.assign(new Struct(), { toJavaScript: () => copy });
}
