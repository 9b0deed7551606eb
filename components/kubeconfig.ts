import { stringify } from "yaml";
import { httpsUrl } from "../config/addresses";
import type { ClusterConfig } from "../config/cluster";
import { apiPortOf } from "../config/cluster";
import { sha256 } from "../providers/common/fingerprint";
import type { Credentials } from "../providers/host/k3s/certificates";
import { programCommand } from "../providers/programs/program";
import type { Target } from "../providers/ssh/target";
import type { Tunnel } from "../providers/ssh/tunnel";
import { TUNNEL_VARIABLE } from "../providers/ssh/tunnel";

export function renderKubeconfig(name: string, server: string, { ca, certificate, key }: Credentials): string {
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": ca } }],
    users: [{ name, user: { "client-certificate-data": certificate, "client-key-data": key } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}

/** Below the ports that the kernel hands out by itself. */
const LOCAL_PORTS = { first: 20000, count: 10000 };

/** A kubeconfig that opens its own tunnel. Nothing in it depends on the user or the run, so it never differs. */
export function renderTunnelKubeconfig(
  name: string,
  cluster: ClusterConfig,
  { cluster: id, name: node, ssh }: Target,
  { ca, certificate, key }: Credentials,
): string {
  const localPort = LOCAL_PORTS.first + (Number.parseInt(sha256(id).slice(0, 8), 16) % LOCAL_PORTS.count);
  const bound = cluster.nodes.find((candidate) => candidate.name === node)?.flags["bind-address"];
  const host = typeof bound === "string" && !["0.0.0.0", "::"].includes(bound) ? bound : "localhost";
  const api = httpsUrl(host, apiPortOf(cluster)).replace("https://", "");
  const tunnel: Tunnel = { through: { cluster: id, name: node, ssh }, localPort, api, certificate, key };
  const [command, ...args] = programCommand("tunnel");
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    interactiveMode: "Never",
    command,
    args,
    env: [{ name: TUNNEL_VARIABLE, value: JSON.stringify(tunnel) }],
  };
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: httpsUrl("127.0.0.1", localPort), "certificate-authority-data": ca } }],
    users: [{ name, user: { exec } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}
