// The keys about what runs on a node, other than k3s's own flags.
import * as z from "zod";
import { bool, choice, integer, later, line, listOf, matching, option, optionalSection, text } from "../values";
import { audit, oidc } from "./api-server";
import { cniPlugins } from "./artifacts";
import { containerRuntime } from "./container-runtime";
import { registries } from "./registries";

export const WAIVABLE_CHECKS = [
  "systemd",
  "architecture",
  "memory",
  "disk",
  "read-only",
  "noexec",
  "overlayfs",
  "cgroup-version",
  "cgroup-controllers",
  "kernel",
  "clock",
  "ports",
  "address",
  "duplicate-address",
  "leftovers",
  "cni-owner",
  "runtime",
  "programs",
  "packages",
  "selinux",
] as const;

export type WaivableCheck = (typeof WAIVABLE_CHECKS)[number];

const preflight = optionalSection({
  waive: option(
    listOf(choice(WAIVABLE_CHECKS)).default([]),
    "free",
    "Preflight checks to skip. A problem that they find is printed, but does not stop the run.",
  ),
});

/** A script, or its commands as a list. A Windows editor's line ends would become part of each command. */
const script = later(
  listOf(text)
    .transform((commands) => commands.join("\n").replaceAll("\r\n", "\n"))
    .pipe(z.string()),
).optional();

const hooks = optionalSection({
  beforeInstall: option(script, "free", "Runs after the machine is prepared, and again when you change the script."),
  afterInstall: option(script, "free", "Runs after the node has joined, and again when you change the script."),
  beforeRemoval: option(script, "free", "Runs before the node is removed or the cluster is destroyed."),
  timeout: option(integer(1, 86400).optional(), "free", "How many seconds each hook may take. The default is 600."),
});

const cpu = z.preprocess(
  (value: string | number) => (typeof value === "number" ? String(value) : value),
  matching(/^(\d+(\.\d+)?|\d+m)$/, "a number of CPUs such as 0.5 or 500m"),
);

// A bare number would be bytes and "512m" half of one, which nobody means.
const size = matching(/^\d+(\.\d+)?([KMGT]i|[kMGT])$/, "a size such as 512Mi or 2Gi");

const amounts = optionalSection(
  {
    cpu: option(cpu.optional(), "restarts", "The CPU to reserve, such as `500m`."),
    memory: option(size.optional(), "restarts", "The memory to reserve, such as `512Mi`."),
    ephemeralStorage: option(size.optional(), "restarts", "The disk space to reserve, such as `8Gi`."),
    pid: option(integer(1, 2 ** 22).optional(), "restarts", "The number of process ids to reserve."),
  },
  { storage: "use ephemeralStorage" },
);

const BELOW = "put it under system or kube";

const reserved = optionalSection(
  {
    system: option(amounts, "restarts", "Resources reserved for the operating system."),
    kube: option(amounts, "restarts", "Resources reserved for k3s and the container runtime."),
  },
  { cpu: BELOW, memory: BELOW },
);

// The message leaves the value out, because it may hold a password.
const proxyUrl = later(
  line
    .transform((given) => (given.includes("://") ? given.trim() : `http://${given.trim()}`))
    .pipe(z.url({ protocol: /^(https?|socks5h?)$/, error: "must be a URL such as http://proxy.example.com:3128" })),
);

const exceptions = listOf(text)
  .transform((items) => items.flatMap((item) => item.split(/[\s,]+/)).filter(Boolean))
  .pipe(z.array(matching(/^[\w.:*/[\]-]+$/, "a host name, a domain, an address or a range")));

const proxy = optionalSection({
  http: option(proxyUrl.optional(), "restarts", "The proxy for plain HTTP, and for HTTPS unless `https` is set."),
  https: option(proxyUrl.optional(), "restarts", "The proxy for HTTPS."),
  noProxy: option(
    exceptions.default([]),
    "restarts",
    "More destinations for `NO_PROXY`. It always has the private ranges, the nodes, and the cluster's ranges and domain.",
  ),
  containerdOnly: option(bool.default(false), "restarts", "Uses the proxy only to pull images."),
});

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
