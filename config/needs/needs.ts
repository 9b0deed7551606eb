// What a feature asks of k3s and of the machine under it. Features declare; preparation and install act.
import type { ClusterConfig, NodeConfig } from "../cluster";
import type { Flags } from "../flags";
import { mergeFlags } from "../flags";
import type { Later } from "../values";

export interface NeededFile {
  content: Later<string>;
  /** Octal; "0600" when absent. */
  mode?: string;
  secret?: boolean;
  /** Whether k3s reads it only at start, so that a change restarts the node. True when absent. */
  restarts?: boolean;
}

export interface NeededPort {
  /** A port, or `first-last`. */
  port: string;
  protocol: "tcp" | "udp";
}

export interface Needs {
  flags: Flags;
  /** By absolute path. Written by the install, before k3s starts. */
  files: Record<string, NeededFile>;
  /** The environment of the k3s service. A list is joined with commas. */
  env: Record<string, Later<string> | Later<string>[]>;
  modules: string[];
  /** By their Debian names; the distribution table translates those it knows. */
  packages: string[];
  /** Opened in a firewall that is running. */
  ports: NeededPort[];
  /** Links that come with the feature, with `*` for any text: hidden from NetworkManager and deleted at teardown. */
  links: string[];
  /** Text that marks the feature's iptables rules, in any letter case. They are deleted at teardown. */
  ruleMarks: string[];
  /** Addresses that the feature may put on the host's own links, taken off last at teardown. */
  floatingAddresses: string[];
  /** Directories that the feature fills. What was not there before k3s first started is deleted at teardown. */
  directories: string[];
}

export type NeedsOf = (cluster: ClusterConfig, node: NodeConfig) => Partial<Needs>;

export function mergeNeeds(...parts: Partial<Needs>[]): Needs {
  const all = <T>(pick: (part: Partial<Needs>) => T[] | undefined): T[] => [
    ...new Map(parts.flatMap((part) => pick(part) ?? []).map((item) => [JSON.stringify(item), item])).values(),
  ];
  return {
    flags: mergeFlags(...parts.map((part) => part.flags ?? {})),
    files: Object.fromEntries(parts.flatMap((part) => Object.entries(part.files ?? {}))),
    env: Object.fromEntries(parts.flatMap((part) => Object.entries(part.env ?? {}))),
    modules: all((part) => part.modules),
    packages: all((part) => part.packages),
    ports: all((part) => part.ports),
    links: all((part) => part.links),
    ruleMarks: all((part) => part.ruleMarks),
    floatingAddresses: all((part) => part.floatingAddresses),
    directories: all((part) => part.directories),
  };
}

/** One node with everything decided about it. `needs.flags` ends with the user's own. */
export interface NodePlan {
  cluster: ClusterConfig;
  node: NodeConfig;
  needs: Needs;
}
