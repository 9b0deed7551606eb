import * as z from "zod";
import { ipAddress, onePerFamily } from "../addresses";
import { flags } from "../flags";
import { bool, choice, dottedMapOf, listOf, matching, option, section, text } from "../values";
import { version } from "../version";
import { nodeAddonFields } from "./addons";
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

const labelValue = matching(new RegExp(`^(?:${WORD})?$`), "a label value: up to 63 letters, digits, -, _ and .");

const labels = dottedMapOf(
  matching(new RegExp(`^${KEY}$`), "a label name such as tier or example.com/tier"),
  labelValue.nullable().transform((value) => value ?? ""),
);

const taint = z.union([
  section({
    key: option(text, "free", "The taint's key, when it is written as a map."),
    value: option(text.optional(), "free", "Its value."),
    effect: option(text, "free", "`NoSchedule`, `PreferNoSchedule` or `NoExecute`."),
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

/** What a node and a pool of nodes have in common. */
export const nodeSettings = {
  role: option(role, "refused", "`server` or `agent`."),
  labels: option(labels.default({}), "free", "Labels of the Node."),
  taints: option(taints.default([]), "free", "Taints of the Node, as `key=value:Effect`."),
  interface: option(
    matching(/^[\w.@:-]{1,15}$/, "a network interface").optional(),
    "restarts",
    "The interface that carries cluster traffic. The node's address is taken from it.",
  ),
  version: option(version.optional(), "restarts", "Holds this node at a release while the others move on."),
  paused: option(bool.default(false), "free", "Leaves the node alone. It catches up when this is removed."),
  ssh: option(ssh, "free", "Merged over the cluster's `ssh`."),
  prep: option(prep, "free", "Merged over the cluster's `prep`."),
  config: option(flags.default({}), "restarts", "k3s flags, merged over `serverConfig` or `agentConfig`."),
  ...nodeRuntimeFields,
  ...nodeAddonFields,
};

export const node = section(
  {
    host: option(
      destination.optional(),
      "free",
      "Where SSH connects: an address, a name, an alias or `user@host:port`.",
    ),
    address: option(
      onePerFamily(ipAddress).optional(),
      "restarts",
      "The node's address in the cluster, one for each IP family. Unset, it is the one that SSH first arrived at. " +
        "A server's cannot change under embedded etcd.",
    ),
    ...nodeSettings,
    ...nodeProxmoxFields,
  },
  { ansible_host: "use host", ip: "use host for SSH, or address for the cluster" },
);

export type NodeEntry = z.output<typeof node>;
