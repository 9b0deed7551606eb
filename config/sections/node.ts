import * as z from "zod";
import { ipAddress, onePerFamily } from "../addresses";
import { flags } from "../flags";
import {
  bool,
  choice,
  dottedMapOf,
  listOf,
  line,
  mapOf,
  matching,
  option,
  optionalSection,
  section,
  text,
} from "../values";
import { version } from "../version";
import { nodeAddonFields } from "./addons";
import { environment } from "./environment";
import { prep } from "./prep";
import { nodeProxmoxFields } from "./proxmox";
import { nodeRuntimeFields } from "./runtime";
import { destination, ssh } from "./ssh";

const DNS_NAME = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*";
const WORD = "[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?";
const KEY = `(?:${DNS_NAME}/)?${WORD}`;
const EFFECTS = "NoSchedule|PreferNoSchedule|NoExecute";

// 63 characters, because the name is also the value of the kubernetes.io/hostname label.
export const nodeName = matching(
  new RegExp(`^(?=.{1,63}$)${DNS_NAME}$`),
  "a node name: up to 63 lower-case letters, digits, dashes and dots, with a letter or digit at each end",
);

const labelValue: z.ZodType<string, string | boolean> = matching(
  new RegExp(`^(?:${WORD})?$`),
  "a label value: up to 63 letters, digits, -, _ and .",
);

const labels = dottedMapOf(
  matching(new RegExp(`^${KEY}$`), "a label name such as tier or example.com/tier"),
  labelValue.nullable().transform((value) => value ?? ""),
);

const taint = z.union([
  section({
    key: option(text, "free", "The taint's key, if you write the taint as a map."),
    value: option(text.optional(), "free", "The taint's value."),
    effect: option(text, "free", "The taint's effect: `NoSchedule`, `PreferNoSchedule` or `NoExecute`."),
  }).transform(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`),
  text,
]);

const taints = listOf(
  taint.pipe(
    matching(
      new RegExp(`^${KEY}(?:=(?:${WORD})?)?:(?:${EFFECTS})$`),
      `a taint such as key=value:NoSchedule (effects: ${EFFECTS.replaceAll("|", ", ")})`,
    ),
  ),
);

export const role = choice(["server", "agent"], {
  master: "server",
  "control-plane": "server",
  controlplane: "server",
  worker: "agent",
  node: "agent",
});

/** What a node can inherit from its groups. `../layers.ts` merges them. */
const nodeSettings = {
  labels: option(labels.default({}), "free", "The Kubernetes Node's labels."),
  taints: option(taints.default([]), "free", "The Kubernetes Node's taints, each written as `key=value:Effect`."),
  interface: option(
    matching(/^[\w.@:-]{1,15}$/, "a network interface").optional(),
    "restarts",
    "The network interface that carries cluster traffic. The node's address is taken from it.",
  ),
  version: option(version.optional(), "restarts", "Keeps this node on an older k3s version than the cluster's."),
  paused: option(
    bool.default(false),
    "free",
    "Skips the node. When you remove the setting, the node gets the changes that it missed.",
  ),
  maintenance: option(
    bool.default(false),
    "free",
    "Drains the node and keeps it cordoned until you remove the setting. It is then skipped like a paused node, and may be switched off.",
  ),
  ssh: option(ssh, "free", "Overrides the cluster's `ssh` settings."),
  prep: option(prep, "free", "Overrides the cluster's `prep` settings. Maps and most lists are merged."),
  config: option(
    flags.default({}),
    "restarts",
    "k3s flags for this node, which override `serverConfig` or `agentConfig`.",
  ),
  env: option(
    environment.default({}),
    "restarts",
    "Environment variables for k3s, which override those in the cluster's `env`.",
  ),
  ...nodeRuntimeFields,
  ...nodeAddonFields,
};

const settings = section(nodeSettings);

export type Settings = z.output<typeof settings>;

export const DEFAULT_SETTINGS = settings.parse({});

type WithoutSwitchDefaults<Shape> = {
  [Key in keyof Shape]: Shape[Key] extends z.ZodDefault<infer Inner extends z.ZodType<boolean>>
    ? z.ZodOptional<Inner>
    : Shape[Key];
};

/** A switch that is left out must not override an inherited one, so it gets its default only in the merge. */
function withoutSwitchDefaults<Shape extends Record<string, z.ZodType>>(shape: Shape): WithoutSwitchDefaults<Shape> {
  const entries = Object.entries(shape).map(([key, schema]) => {
    if (!(schema instanceof z.ZodDefault) || typeof schema.def.defaultValue !== "boolean") return [key, schema];
    return [key, z.optional(schema.unwrap()).meta({ ...schema.meta(), default: schema.def.defaultValue })];
  });
  return Object.fromEntries(entries) as WithoutSwitchDefaults<Shape>;
}

const groupSettings = {
  role: option(
    role.optional(),
    "refused",
    "The node's role: `server` or `agent`. It is required, on the node or in one of its groups.",
  ),
  ...withoutSwitchDefaults(nodeSettings),
  unset: option(
    listOf(line).default([]),
    "restarts",
    "Inherited values to [take away](groups.md#take-an-inherited-value-away), such as `labels.disk` or `taints`.",
  ),
};

const groupName = matching(
  /^[a-z0-9][\w.-]*$/i,
  "a group name: letters, digits, -, _ and ., with a letter or digit first",
);

const ONE_MACHINE = "it identifies one machine, so set it on the node";

export const groups = mapOf(
  groupName,
  section(groupSettings, {
    host: ONE_MACHINE,
    address: ONE_MACHINE,
    proxmox: "set it on the node, in k3s:proxmox.defaults or in a pool",
    groups: "groups do not nest, so list both groups on the node",
    ...Object.fromEntries(["nodes", "hosts"].map((key) => [key, "each node lists its own groups, as groups: [NAME]"])),
  }),
);

/** What a node and a pool of nodes have in common. */
export const memberSettings = {
  ...groupSettings,
  groups: option(
    listOf(groupName).default([]),
    "restarts",
    "The [groups](groups.md) whose settings the node inherits. A later group overrides an earlier one.",
  ),
};

export const node = section(
  {
    host: option(
      destination.optional(),
      "free",
      "The SSH destination: an IP address, a host name, an ssh config alias or `user@host:port`.",
    ),
    address: option(
      onePerFamily(ipAddress).optional(),
      "restarts",
      "The node's IP address in the cluster, one for each IP family. By default, it is the address that received the first SSH connection. " +
        "With embedded etcd, you cannot change a server's address.",
    ),
    ...memberSettings,
    ...nodeProxmoxFields,
  },
  { ansible_host: "use host", ip: "use host for SSH, or address for the node's IP address in the cluster" },
);

export type NodeEntry = z.output<typeof node>;

export const removal = optionalSection({
  lost: option(
    listOf(nodeName).default([]),
    "free",
    "Removed nodes whose machines are dead and will not come back. For `destroy`, use `K3S_LOST_NODES`.",
  ),
  discardVolumes: option(
    listOf(nodeName).default([]),
    "free",
    "Nodes that may be removed even though they have local volumes. The volumes are deleted.",
  ),
  deleteMachines: option(
    listOf(nodeName).default([]),
    "free",
    "Removed nodes whose machines may be deleted. It applies to machines that this stack created.",
  ),
  keepData: option(bool.default(false), "free", "Keeps the data directory when k3s is uninstalled from a node."),
  destroyAdopted: option(bool.default(false), "free", "Allows `destroy` to uninstall an adopted cluster."),
});
