// A filter between a chart's templates and Helm. It marks the namespaces, volumes, claims and CRDs so that neither an
// upgrade nor an uninstall deletes them.
import { text } from "node:stream/consumers";
import { isMap } from "../../config/values";
import { holdsData, mayHoldData } from "./objects/object";
import type { KubeObject } from "./objects/object";
import { parseRendered } from "./objects/parse";

function marked(object: KubeObject): KubeObject {
  if (!holdsData(object)) return object;
  const { metadata } = object;
  const annotations = { ...(isMap(metadata.annotations) && metadata.annotations), "helm.sh/resource-policy": "keep" };
  return { ...object, metadata: { ...metadata, annotations } };
}

function markDocument(document: string): string {
  const objects = mayHoldData(document) ? parseRendered(document) : [];
  if (!objects.some(holdsData)) return document;
  // Helm reads the mark only at the top of a document, so each item of a List becomes one.
  return objects.map((object) => `\n${JSON.stringify(marked(object))}\n`).join("---");
}

/** Documents that hold no data pass through byte for byte. */
export function keepData(manifest: string): string {
  return manifest
    .split(/^---(?=\s|$)/m)
    .map(markDocument)
    .join("---");
}

if (require.main === module) void text(process.stdin).then((manifest) => process.stdout.write(keepData(manifest)));
