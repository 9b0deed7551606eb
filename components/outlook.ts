import * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../config/cluster";
import { serversOf } from "../config/cluster";
import { batchSize } from "../config/sections/upgrade";
import type { Outlook } from "../providers/common/impact";

/** Pass it as the context input `__outlook`, to a resource that says in a preview what it will do. */
export function outlookOf(name: string, cluster: ClusterConfig, alone?: boolean): Outlook | undefined {
  if (!pulumi.runtime.isDryRun()) return undefined;
  const { nodes, upgrade } = cluster;
  const servers = serversOf(cluster);
  return {
    cluster: name,
    alone,
    servers: servers.map((server) => server.name),
    paused: nodes.filter((node) => node.paused).map((node) => node.name),
    heldServer: servers.find((server) => server.maintenance)?.name,
    drains: upgrade.drain.enabled && nodes.length > 1,
    batch: batchSize(upgrade.maxUnavailable, nodes.length - servers.length),
  };
}
