// Resources of the Kubernetes provider, registered by their type: loading its SDK's classes would take seconds.
import * as pulumi from "@pulumi/pulumi";
import { stringify } from "yaml";
import { isMap } from "../../../config/values";
import { asSecret } from "../../wiring";
import type { Release } from "../addon";
import { chartDigest } from "./chart-digest";
import type { KubeObject } from "./object";
import { groupOf, holdsData, isSecret, namespaceOf, readyOnlyWithOthers } from "./object";

export interface ApplySettings {
  wait: boolean;
  timeout: number;
  /** Makes a value secret if the config that it came from is. */
  secretIfFrom: (value: unknown) => unknown;
  shared?: boolean;
}

export interface CreatedRelease {
  resource: pulumi.Resource;
  revision: pulumi.Output<number>;
}

/** YAML that Kubernetes and Helm read back as the same value, once the Outputs in it are known. */
export function toYaml(value: object): pulumi.Output<string> {
  return pulumi.output(value).apply((known) => stringify(known, { version: "1.1" }));
}

class KubernetesResource extends pulumi.CustomResource {
  declare readonly status: pulumi.Output<{ revision?: number } | undefined>;
}

const concealEach = (fields: object, secretIfFrom: (value: unknown) => unknown): object =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, secretIfFrom(value)]));

export function createObject(
  prefix: string,
  object: KubeObject,
  { wait, timeout, secretIfFrom, shared }: ApplySettings,
  opts: pulumi.CustomResourceOptions,
): pulumi.Resource {
  const { apiVersion, kind, metadata, ...fields } = object;
  const { name, namespace: declared, annotations, ...described } = metadata;
  const namespace = namespaceOf(object);
  const hide = isSecret(object) ? pulumi.secret : secretIfFrom;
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
      ...concealEach(described, secretIfFrom),
      annotations: { ...instructions, ...concealEach(own, secretIfFrom) },
    },
    ...concealEach(fields, hide),
  };
  // The provider takes the version from the object. In the type, a new one would delete the object that it updates.
  const type = `kubernetes:${groupOf(object)}/v1:${kind}${shared ? "Patch" : ""}`;
  const place = namespace && namespace !== "default" ? `${namespace}/` : "";
  return new KubernetesResource(type, `${prefix}:${place}${name.replaceAll("::", "%3A%3A")}`, inputs, {
    ...opts,
    retainOnDelete: opts.retainOnDelete || holdsData(object) || undefined,
    // With `--replace`, a create would take over the live object, and the delete after it would remove that.
    deleteBeforeReplace: true,
    additionalSecretOutputs: isSecret(object) ? ["data", "stringData"] : undefined,
    customTimeouts: { create: `${timeout}s`, update: `${timeout}s`, delete: `${timeout}s` },
  });
}

export function createRelease(
  prefix: string,
  { name, namespace, chart, repository, version, username, password, values, postRenderer }: Release,
  { wait, timeout, secretIfFrom }: ApplySettings,
  opts: pulumi.CustomResourceOptions,
): CreatedRelease {
  const login = { repo: repository, username, password: asSecret(password) };
  const inputs = {
    name,
    namespace,
    chart,
    version,
    description: !repository && chart.startsWith("./") ? `Local chart ${chartDigest(chart)}` : undefined,
    repositoryOpts: repository || username ? login : undefined,
    values: secretIfFrom(values),
    postrender: postRenderer,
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
