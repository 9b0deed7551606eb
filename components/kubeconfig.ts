import { stringify } from "yaml";
import { httpsUrl } from "../config/addresses";
import type { ClusterConfig } from "../config/cluster";
import { apiPortOf } from "../config/cluster";
import type { Credentials } from "../providers/host/k3s/certificates";
import { kubeconfigOf, ownApiAddress, tunnelPortOf } from "../providers/kubernetes/kubeconfig";
import { programCommand } from "../providers/programs/program";
import type { Target } from "../providers/ssh/target";
import type { Tunnel } from "../providers/ssh/tunnel";
import { TUNNEL_VARIABLE } from "../providers/ssh/tunnel";

export function renderKubeconfig(name: string, server: string, credentials: Credentials): string {
  return stringify(kubeconfigOf(name, server, credentials));
}

/** A kubeconfig that opens its own tunnel. Nothing in it depends on the user or the run, so it never differs. */
export function renderTunnelKubeconfig(
  name: string,
  cluster: ClusterConfig,
  { cluster: id, name: node, ssh }: Target,
  { ca, certificate, key }: Credentials,
): string {
  const localPort = tunnelPortOf(id);
  const bound = cluster.nodes.find((candidate) => candidate.name === node)?.flags["bind-address"];
  const api = ownApiAddress(bound, apiPortOf(cluster));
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
