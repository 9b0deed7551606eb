import { auditNeeds, encryptionNeeds, oidcNeeds } from "./api-server";
import { containerRuntimeNeeds } from "./container-runtime";
import { hookNeeds } from "./hooks";
import type { NeedsOf } from "./needs";
import { mergeNeeds } from "./needs";
import { proxyNeeds } from "./proxy";
import { registryNeeds } from "./registries";
import { reservedNeeds } from "./reserved";

const ON_ALL = [containerRuntimeNeeds, registryNeeds, proxyNeeds, reservedNeeds, hookNeeds];
const ON_SERVERS = [...ON_ALL, encryptionNeeds, oidcNeeds, auditNeeds];

export const runtimeNeeds: NeedsOf = (cluster, node) =>
  mergeNeeds(...(node.role === "server" ? ON_SERVERS : ON_ALL).map((needsOf) => needsOf(cluster, node)));
