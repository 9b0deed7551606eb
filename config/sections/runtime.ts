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
  runtime: option(
    containerRuntime.prefault({}),
    "refused",
    "The container runtime. Give its type, or a map of settings.",
  ),
  cniPlugins: option(
    cniPlugins,
    "free",
    "The standard CNI plugins, for an external runtime or a CNI other than flannel.",
  ),
  registries: option(
    registries,
    "restarts",
    "Registry mirrors and credentials, with the same keys as k3s's registries.yaml.",
  ),
  proxy: option(proxy, "restarts", "The HTTP proxy for k3s and its embedded containerd."),
  reserved: option(
    reserved,
    "restarts",
    "CPU, memory and disk space that are reserved for the system, and that pods cannot use.",
  ),
  secretsEncryption: option(bool.default(false), "refused", "Encrypts Secrets in the datastore."),
  oidc: option(oidc.optional(), "restarts", "Lets users log in to the API through an OpenID Connect provider."),
  audit: option(audit, "restarts", "The API server's audit log. Set it to `true`, or to a map of settings."),
  userKubeconfig: option(
    bool.default(false),
    "free",
    "Copies the admin kubeconfig to the SSH user's home directory on each server.",
  ),
  apiTunnel: option(
    bool.optional(),
    "free",
    "Applies addons through an SSH tunnel to a server. By default, the tunnel is used if the server has a jump host.",
  ),
  hooks: option(hooks, "free", "Your own shell commands, run as root on every node."),
  preflight: option(preflight, "free", "The preflight checks, which run before any change."),
};

export const nodeRuntimeFields = {
  runtime: option(containerRuntime.optional(), "refused", "Replaces the cluster's `runtime`."),
  reserved: option(reserved, "restarts", "Overrides the cluster's `reserved` amounts."),
  hooks: option(hooks, "free", "Each hook replaces the cluster's hook of the same name."),
  preflight: option(preflight, "free", "Adds to the cluster's `preflight` settings."),
};
