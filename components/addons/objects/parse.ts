// From a manifest's bytes to objects, with the values that kubectl would read.
import type { ScalarTag, Tags } from "yaml";
import { parse, parseAllDocuments } from "yaml";
import { isMap } from "../../../config/values";
import type { KubeObject } from "./object";

export class ManifestError extends Error {}

// Kubernetes keeps YAML 1.1's octal numbers and booleans, but not its dates and base 60.
const KUBERNETES_SCALARS: ScalarTag[] = [
  { tag: "tag:yaml.org,2002:int", default: true, test: /^0[0-7]+$/, resolve: (digits) => Number.parseInt(digits, 8) },
  {
    tag: "tag:yaml.org,2002:bool",
    default: true,
    test: /^(?:[yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$/,
    resolve: (word) => /^(y|on)/i.test(word),
  },
];

const AS_KUBERNETES = {
  merge: true,
  customTags: (tags: Tags): Tags => [...KUBERNETES_SCALARS, ...tags],
  logLevel: "error",
} as const;

const isName = (value: unknown): value is string => typeof value === "string" && /^\S+$/.test(value);

/** The objects in one document, without the fields that only a server may set. */
export function objectsIn(document: unknown, where: string): KubeObject[] {
  if (document === null || document === undefined) return [];
  if (Array.isArray(document)) return document.flatMap((item, index) => objectsIn(item, `${where}, item ${index + 1}`));
  if (!isMap(document)) throw new ManifestError(`${where} is not a Kubernetes object`);
  const { apiVersion, kind, metadata, status, ...fields } = document;
  if (kind === "Kustomization" && String(apiVersion).startsWith("kustomize.config.")) {
    throw new ManifestError(`${where} is a kustomization; list the output of \`kubectl kustomize\` instead`);
  }
  if (!isName(apiVersion) || !isName(kind)) throw new ManifestError(`${where} needs an apiVersion and a kind`);
  if (kind.endsWith("List") && "items" in fields) return objectsIn(fields.items, where);
  if (!isMap(metadata) || !isName(metadata.name)) throw new ManifestError(`${where} (${kind}) needs a metadata.name`);

  const { uid, resourceVersion, generation, creationTimestamp, managedFields, namespace, ...own } = metadata;
  if (namespace && !isName(namespace)) throw new ManifestError(`${where} (${kind}): metadata.namespace must be text`);
  const place = isName(namespace) ? { namespace } : {};
  return [{ apiVersion, kind, metadata: { ...own, name: metadata.name, ...place }, ...fields }];
}

function decode(bytes: Uint8Array, where: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new ManifestError(`${where} is not UTF-8 text; save it as UTF-8`);
  }
}

export function parseManifest(bytes: Uint8Array, where: string): KubeObject[] {
  const documents = parseAllDocuments(decode(bytes, where), AS_KUBERNETES);
  return documents.flatMap((document, index) => {
    // The rest of a message quotes the file, which may hold a Secret.
    const [mistake] = document.errors.map(({ message }) => message.replace(/:?\n[^]*/, ""));
    if (mistake) throw new ManifestError(`${where}: ${mistake}`);
    return objectsIn(document.toJS(), `${where}, document ${index + 1}`);
  });
}

/** The objects in one document that Helm rendered. Like Helm, it allows a key twice and leaves checks to the server. */
export function parseRendered(document: string): KubeObject[] {
  const flatten = (value: unknown): KubeObject[] => {
    if (!isMap(value)) return [];
    return Array.isArray(value.items) ? value.items.flatMap(flatten) : [{ apiVersion: "", ...value } as KubeObject];
  };
  return flatten(parse(document, { ...AS_KUBERNETES, uniqueKeys: false }));
}
