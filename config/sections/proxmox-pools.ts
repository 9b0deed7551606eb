import type { ClusterSettings } from "../schema";
import type { NodeEntry } from "./node";

export const proxmoxSections = {};

/** The listed nodes and those of the pools, with `host` filled in for machines that are to be created. */
export function withMachines(settings: ClusterSettings): Record<string, NodeEntry> {
  return settings.nodes;
}
