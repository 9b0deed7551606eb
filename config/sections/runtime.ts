// The keys about what runs on a node besides k3s's own flags. Each subject has a file of its own.
import { bool, option } from "../values";
import { audit } from "./audit";
import { cniPlugins } from "./cni-plugins";
import { containerRuntime } from "./container-runtime";
import { hooks } from "./hooks";
import { oidc } from "./oidc";
import { preflight } from "./preflight";
import { proxy } from "./proxy";
import { registries } from "./registries";
import { reserved } from "./reserved";

export const runtimeSections = {
  runtime: option(containerRuntime.prefault({}), "refused", "The container runtime: its type, or a map."),
  cniPlugins: option(cniPlugins, "free", "The standard CNI plugins, for an external runtime or a CNI but flannel."),
  registries: option(registries, "restarts", "Registry mirrors and logins, laid out like k3s's registries.yaml."),
  proxy: option(proxy, "restarts", "The HTTP proxy for k3s and its embedded containerd."),
  reserved: option(reserved, "restarts", "Resources that pods may not use."),
  secretsEncryption: option(bool.default(false), "refused", "Encrypts Secrets in the datastore."),
  oidc: option(oidc.optional(), "restarts", "Lets people log in to the API through an OpenID Connect provider."),
  audit: option(audit, "restarts", "The API server's audit log: `true`, or a map."),
  userKubeconfig: option(bool.default(false), "free", "Gives the SSH user an administrator's kubeconfig on servers."),
  apiTunnel: option(
    bool.optional(),
    "free",
    "Applies addons through SSH to a server. Unset, that is done when the server is behind a jump host.",
  ),
  hooks: option(hooks, "free", "Your own shell commands, run as root on every node."),
  preflight: option(preflight, "free", "The checks that come before any change."),
};

export const nodeRuntimeFields = {
  runtime: option(containerRuntime.optional(), "refused", "Replaces the cluster's `runtime`."),
  reserved: option(reserved, "restarts", "Merged over the cluster's `reserved`."),
  hooks: option(hooks, "free", "Each one replaces the cluster's hook of that name."),
  preflight: option(preflight, "free", "Added to the cluster's `preflight`."),
};
