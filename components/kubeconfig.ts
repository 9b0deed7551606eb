import { stringify } from "yaml";
import type { Credentials } from "../providers/host/k3s/certificates";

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
