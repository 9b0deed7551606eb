import type { Later } from "../values";
import { derive } from "../values";
import { toYaml } from "../yaml-file";
import type { Needs, NeedsOf } from "./needs";

const OIDC_CA_FILE = "/etc/rancher/k3s/oidc-ca.pem";
const AUDIT_POLICY_FILE = "/etc/rancher/k3s/audit-policy.yaml";

/** The first rule that matches decides. */
const DEFAULT_AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    {
      // Their bodies hold secrets, tokens or chart values.
      level: "Metadata",
      resources: [
        { group: "", resources: ["secrets", "configmaps", "serviceaccounts/token"] },
        { group: "authentication.k8s.io" },
        { group: "helm.cattle.io" },
      ],
    },
    { level: "None", nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"] },
    {
      level: "None",
      resources: [
        { group: "coordination.k8s.io", resources: ["leases"] },
        { group: "", resources: ["events"] },
        { group: "events.k8s.io" },
      ],
    },
    // Not patches: the API server cannot log a body in YAML, as server-side apply sends, and drops the whole event.
    { level: "Request", verbs: ["create", "update", "delete", "deletecollection"] },
    { level: "Metadata" },
  ],
};

function apiServerArgs(args: Record<string, Later<string> | number | undefined>): Needs["flags"] {
  const given = Object.entries(args).filter(([, value]) => value !== undefined);
  return { "kube-apiserver-arg": given.map(([name, value]) => derive(value, (known) => `${name}=${known}`)) };
}

export const encryptionNeeds: NeedsOf = ({ secretsEncryption }) =>
  secretsEncryption ? { flags: { "secrets-encryption": true } } : {};

export const oidcNeeds: NeedsOf = ({ oidc }) => {
  if (!oidc) return {};
  return {
    flags: apiServerArgs({
      "oidc-issuer-url": oidc.issuerUrl,
      "oidc-client-id": oidc.clientId,
      "oidc-username-claim": oidc.usernameClaim,
      "oidc-username-prefix": oidc.usernamePrefix,
      "oidc-groups-claim": oidc.groupsClaim,
      "oidc-groups-prefix": oidc.groupsPrefix,
      "oidc-ca-file": oidc.ca && OIDC_CA_FILE,
    }),
    ...(oidc.ca && { files: { [OIDC_CA_FILE]: { content: oidc.ca } } }),
  };
};

export const auditNeeds: NeedsOf = ({ audit, dataDir }) => {
  if (!audit.enabled) return {};
  return {
    flags: apiServerArgs({
      "audit-policy-file": AUDIT_POLICY_FILE,
      "audit-log-path": audit.path ?? `${dataDir}/server/logs/audit.log`,
      "audit-log-maxage": audit.maxAge,
      "audit-log-maxbackup": audit.maxBackups,
      "audit-log-maxsize": audit.maxSize,
    }),
    files: { [AUDIT_POLICY_FILE]: { content: toYaml(audit.policy ?? DEFAULT_AUDIT_POLICY) } },
  };
};
