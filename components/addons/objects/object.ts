export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; annotations?: Record<string, unknown>; [field: string]: unknown };
  [field: string]: unknown;
}

/** Kubernetes ignores a namespace on these, so it is no part of their identity. */
const CLUSTER_WIDE =
  /^(Namespace|Node|PersistentVolume|CustomResourceDefinition|APIService|ClusterRole(Binding)?|(Storage|Priority|Ingress|Runtime)Class|CSIDriver|(Validating|Mutating)(WebhookConfiguration|AdmissionPolicy(Binding)?))$/;

export function groupOf({ apiVersion }: KubeObject): string {
  return apiVersion.includes("/") ? apiVersion.replace(/\/.*/, "") : "core";
}

const isBuiltIn = (object: KubeObject): boolean => /^[^.]*$|\.k8s\.io$/.test(groupOf(object));
const isOneOf = (object: KubeObject, kinds: RegExp): boolean => isBuiltIn(object) && kinds.test(object.kind);

export function namespaceOf(object: KubeObject): string | undefined {
  return isOneOf(object, CLUSTER_WIDE) ? undefined : (object.metadata.namespace ?? "default");
}

/** `Kind/namespace/name`, as messages and `addons.delete` spell it. */
export function titleOf(object: KubeObject): string {
  return [object.kind, namespaceOf(object), object.metadata.name].filter(Boolean).join("/");
}

export function identityOf(object: KubeObject): string {
  return `${groupOf(object)}/${titleOf(object)}`;
}

export function holdsData(object: KubeObject): boolean {
  return isOneOf(object, /^(Namespace|PersistentVolume(Claim)?|CustomResourceDefinition)$/);
}

/** Whether YAML text names a kind that holds data, which is far quicker than parsing it. */
export function mayHoldData(text: string): boolean {
  return /\bkind["']?\s*:\s*["']?(Namespace|PersistentVolume|CustomResourceDefinition)/.test(text);
}

/** What must exist before the objects in it, or of its kind. */
export function isPrerequisite(object: KubeObject): boolean {
  return isOneOf(object, /^(Namespace|CustomResourceDefinition)$/);
}

/** What pods need in order to start. */
export function isPodDependency(object: KubeObject): boolean {
  return isOneOf(
    object,
    /^(ServiceAccount|Secret|ConfigMap|Service|(Cluster)?Role(Binding)?|PersistentVolume(Claim)?|LimitRange|ResourceQuota|\w+Class)$/,
  );
}

/** Pulumi would wait for pods or a load balancer behind these, which may come later or never. */
export function readyOnlyWithOthers(object: KubeObject): boolean {
  return isOneOf(object, /^(Service|Ingress|PersistentVolumeClaim)$/);
}

export function isSecret(object: KubeObject): boolean {
  return isOneOf(object, /^Secret$/);
}

/** The identities of the namespace and the CRD that an object needs. */
export function prerequisitesOf(object: KubeObject): string[] {
  return [`core/Namespace/${namespaceOf(object)}`, `${groupOf(object)}/${object.kind}`];
}

/** The name under which `prerequisitesOf` asks for this namespace or CRD. */
export function prerequisiteName(object: KubeObject): string {
  const spec = object.spec as { group?: string; names?: { kind?: string } } | undefined;
  return object.kind === "Namespace" ? identityOf(object) : `${spec?.group}/${spec?.names?.kind}`;
}
