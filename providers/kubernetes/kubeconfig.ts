// The administrator's kubeconfig, and where a tunnel to the API begins and ends.
import { httpsUrl } from "../../config/addresses";
import { sha256 } from "../common/fingerprint";
import type { Credentials } from "../host/k3s/certificates";

export interface Kubeconfig {
  apiVersion: "v1";
  kind: "Config";
  clusters: [{ name: string; cluster: { server: string; "certificate-authority-data": string } }];
  users: [{ name: string; user: { "client-certificate-data": string; "client-key-data": string } }];
  contexts: [{ name: string; context: { cluster: string; user: string } }];
  "current-context": string;
}

export function kubeconfigOf(name: string, server: string, { ca, certificate, key }: Credentials): Kubeconfig {
  return {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server, "certificate-authority-data": ca } }],
    users: [{ name, user: { "client-certificate-data": certificate, "client-key-data": key } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
}

/** Below the ports that the kernel hands out by itself. */
const LOCAL_PORTS = { first: 20000, count: 10000 };

/** The same for every user and run. */
export function tunnelPortOf(clusterId: string): number {
  return LOCAL_PORTS.first + (Number.parseInt(sha256(clusterId).slice(0, 8), 16) % LOCAL_PORTS.count);
}

/** The API's `host:port` as a server with this `bind-address` sees it. */
export function ownApiAddress(bound: unknown, port: number): string {
  const host = typeof bound === "string" && !["0.0.0.0", "::"].includes(bound) ? bound : "localhost";
  return httpsUrl(host, port).replace("https://", "");
}
