// Resources of the Kubernetes provider, registered by their type: loading its SDK's classes would take seconds.
import * as pulumi from "@pulumi/pulumi";
import { isMap } from "../../../config/values";
import type { Release } from "../addon";
import { asSecret } from "../../wiring";
import type { KubeObject } from "./object";
import { groupOf, holdsData, isSecret, namespaceOf, readyOnlyWithOthers } from "./object";

export interface Manner {
  wait: boolean;
  timeout: number;
  /** Makes a value secret if the config that it came from is. */
  conceal: (value: unknown) => unknown;
  shared?: boolean;
}

class KubernetesResource extends pulumi.CustomResource {
  declare readonly status: pulumi.Output<{ revision?: number } | undefined>;
}

const concealEach = (fields: object, conceal: (value: unknown) => unknown): object =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, conceal(value)]));

export function createObject(
  prefix: string,
  object: KubeObject,
  { wait, timeout, conceal, shared }: Manner,
  opts: pulumi.CustomResourceOptions,
): pulumi.Resource {
  const { apiVersion, kind, metadata, ...fields } = object;
  const { name, namespace: declared, annotations, ...described } = metadata;
  const namespace = namespaceOf(object);
  const hide = isSecret(object) ? pulumi.secret : conceal;
  // An exported object has a copy of itself there, which for a Secret would reach state in clear.
  const { "kubectl.kubernetes.io/last-applied-configuration": copy, ...own } = isMap(annotations) ? annotations : {};
  const instructions = {
    // Without it, an edit by hand makes the next update fail instead of being undone.
    "pulumi.com/patchForce": "true",
    ...((!wait || readyOnlyWithOthers(object)) && { "pulumi.com/skipAwait": "true" }),
  };
  const inputs = {
    apiVersion,
    kind,
    metadata: {
      name,
      ...(namespace && declared && { namespace }),
      ...concealEach(described, conceal),
      annotations: { ...instructions, ...concealEach(own, conceal) },
    },
    ...concealEach(fields, hide),
  };
  // The provider takes the version from the object. In the type, a new one would delete the object that it updates.
  const type = `kubernetes:${groupOf(object)}/v1:${kind}${shared ? "Patch" : ""}`;
  const place = namespace && namespace !== "default" ? `${namespace}/` : "";
  return new KubernetesResource(type, `${prefix}:${place}${name.replaceAll("::", "%3A%3A")}`, inputs, {
    ...opts,
    retainOnDelete: opts.retainOnDelete || holdsData(object) || undefined,
    additionalSecretOutputs: isSecret(object) ? ["data", "stringData"] : undefined,
    customTimeouts: { create: `${timeout}s`, update: `${timeout}s`, delete: `${timeout}s` },
  });
}

export function createRelease(
  prefix: string,
  { name, namespace, chart, repository, version, username, password, values }: Release,
  { wait, timeout, conceal }: Manner,
  opts: pulumi.CustomResourceOptions,
): { resource: pulumi.Resource; revision: pulumi.Output<number> } {
  const login = { repo: repository, username, password: asSecret(password) };
  const inputs = {
    name,
    namespace,
    chart,
    version,
    repositoryOpts: repository || username ? login : undefined,
    values: conceal(values),
    createNamespace: true,
    skipAwait: !wait,
    timeout,
    maxHistory: 10,
    compat: "true",
    status: undefined,
  };
  const resource = new KubernetesResource(
    "kubernetes:helm.sh/v3:Release",
    `${prefix}:${namespace}/${name}`,
    inputs,
    opts,
  );
  return { resource, revision: resource.status.apply((status) => status?.revision ?? 0) };
}
