// A stack file against the k3s that it is to take over.
import * as z from "zod";
import { FLAG_TYPES, mustBeEqualOnAllServers, SECRET_FLAGS } from "../../../config/flags";
import { DEFAULT_DATA_DIRECTORY } from "../../../config/k3s-conventions";
import type { FlagLists } from "../../host/adoption/flags";
import { itemsOf } from "../../host/adoption/flags";
import type { FlagValues } from "../../host/k3s/host-flags";
import { flagValues } from "../../host/k3s/host-flags";
import { role } from "../../host/k3s/state";
import type { Settings } from "./live";
import { clusterAddresses } from "./live";

export const wantedNode = z.object({
  role,
  version: z.string(),
  token: z.string(),
  datastore: z.string().optional(),
  address: z.array(z.string()).optional(),
  config: flagValues,
});

const FIXED: Record<string, { key: string; usual: string }> = {
  "data-dir": { key: "dataDir", usual: DEFAULT_DATA_DIRECTORY },
  "cluster-cidr": { key: "network.podCidr", usual: "10.42.0.0/16" },
  "service-cidr": { key: "network.serviceCidr", usual: "10.43.0.0/16" },
  "cluster-domain": { key: "network.domain", usual: "cluster.local" },
  "datastore-endpoint": { key: "datastore.endpoint", usual: "" },
  "secrets-encryption": { key: "secretsEncryption or serverConfig.secrets-encryption", usual: "" },
  docker: { key: "runtime", usual: "" },
  "container-runtime-endpoint": { key: "runtime", usual: "" },
  snapshotter: { key: "serverConfig or agentConfig's snapshotter", usual: "overlayfs" },
  "egress-selector-mode": { key: "serverConfig.egress-selector-mode", usual: "agent" },
  "flannel-backend": { key: "network.cni or network.flannel.backend", usual: "vxlan" },
};

/** These say how a node got in, and follow from the stack file's own keys. */
export const PLUMBING = [
  "server",
  "cluster-init",
  "token",
  "token-file",
  "config",
  "node-name",
  "with-node-id",
  "node-ip",
  "node-label",
  "node-taint",
];

interface Difference {
  flag: string;
  live: string;
  wanted: string;
}

/** The one switch that is on unless it is set. */
const isOffUnlessSet = (flag: string): boolean => flag !== "tls-san-security";

/** Equal for values that mean the same to k3s, and for an unset flag and its default. */
export function spell(flag: string, value: FlagValues[string] | undefined): string {
  const items = [value ?? FIXED[flag]?.usual ?? []]
    .flat()
    .map((item) => String(item).replace(/^unix:\/\//, ""))
    .filter((item) => item !== String(!isOffUnlessSet(flag)) || FLAG_TYPES[flag] !== "bool");
  if (flag === "disable" || flag === "tls-san") return [...new Set(itemsOf(items))].sort().join(",");
  return flag === "data-dir" ? items.join().replace(/(.)\/+$/, "$1") : items.join(",");
}

export function differences(live: FlagLists, wanted: FlagValues): Difference[] {
  return [...new Set([...Object.keys(live), ...Object.keys(wanted)])]
    .filter((flag) => !PLUMBING.includes(flag))
    .sort()
    .map((flag) => ({ flag, live: spell(flag, live[flag]), wanted: spell(flag, wanted[flag]) }))
    .filter((difference) => difference.live !== difference.wanted);
}

const shown = (flag: string, value: string): string =>
  value === "" ? "unset" : SECRET_FLAGS.has(flag) ? "a secret" : value;

/** What adoption would do to the node's flags, one sentence each. */
export function flagChanges(live: FlagLists, wanted: FlagValues): string[] {
  return differences(live, wanted).map(
    ({ flag, ...is }) => `${flag}: ${shown(flag, is.live)} -> ${shown(flag, is.wanted)}`,
  );
}

/** Where the stack file must first be made to agree with the cluster, each with the live value. */
export function disagreements(live: Settings, wanted: z.output<typeof wantedNode>): string[] {
  const facts: [key: string, live: string | undefined, wanted: string | undefined][] = [
    ["the node's role", live.role, wanted.role],
    ["k3s:version", live.version, wanted.version],
    ["k3s:datastore", live.datastore, wanted.datastore],
    ["the node's address", clusterAddresses(live, wanted.address ?? []).join(","), wanted.address?.join(",")],
    ...differences(live.flags, wanted.config)
      .filter(({ flag }) => flag in FIXED || (mustBeEqualOnAllServers(flag) && flag !== "disable"))
      .map(({ flag, ...is }): [string, string, string] => [
        `k3s:${FIXED[flag]?.key ?? `serverConfig.${flag}`}`,
        shown(flag, is.live),
        SECRET_FLAGS.has(flag) && is.wanted ? "another" : shown(flag, is.wanted),
      ]),
  ];
  return [
    ...facts
      .filter(([, is, should]) => is && should && is !== should)
      .map(([key, is, should]) => `${key} is ${should}, but the live value is ${is}`),
    ...(live.token && live.token !== wanted.token
      ? ["k3s:token is not the live token; remove it, and the live one is kept"]
      : []),
  ];
}
