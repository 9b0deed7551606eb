// From a manifest's bytes to objects, with the values that kubectl would read.
import type { Document, ScalarTag, Tags } from "yaml";
import { parseAllDocuments, parseDocument } from "yaml";
import { AS_LIBYAML, indentContinuations } from "../../../config/loose-yaml";
import { isMap } from "../../../config/values";
import { expandAliases } from "../../../config/yaml-file";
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
  ...AS_LIBYAML,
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

function valuesOf(documents: Document[], source: string, where: string): unknown[] {
  try {
    const [error] = documents.flatMap(({ errors }) => errors);
    if (error) throw error;
    expandAliases(documents, source);
    return documents.map((document): unknown => document.toJS());
  } catch (error) {
    // The rest of a message quotes the file, which may hold a Secret.
    throw new ManifestError(`${where}: ${(error as Error).message.replace(/:?\n[^]*/, "")}`);
  }
}

export function parseManifest(bytes: Uint8Array, where: string): KubeObject[] {
  const source = indentContinuations(decode(bytes, where));
  const values = valuesOf(parseAllDocuments(source, AS_KUBERNETES), source, where);
  return values.flatMap((value, index) => objectsIn(value, `${where}, document ${index + 1}`));
}

/** The objects in one document that Helm rendered. Like Helm, it leaves checks to the server. */
export function parseRendered(document: string): KubeObject[] {
  const flatten = (value: unknown): KubeObject[] => {
    if (!isMap(value)) return [];
    return Array.isArray(value.items) ? value.items.flatMap(flatten) : [{ apiVersion: "", ...value } as KubeObject];
  };
  const source = indentContinuations(document);
  return valuesOf([parseDocument(source, AS_KUBERNETES)], source, "the rendered chart").flatMap(flatten);
}
