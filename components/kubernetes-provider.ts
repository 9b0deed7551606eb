import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../config/cluster";
import type { Credentials } from "../providers/cluster/credentials";
import type { Target } from "../providers/remote/target";
import { renderKubeconfig } from "./kubeconfig";

export interface ApiAccess {
  cluster: ClusterConfig;
  clusterId: pulumi.Output<string>;
  /** The URL to use, known in preview: a server's own, unless `apiEndpoint` names another. */
  url: pulumi.Output<string>;
  /** A server to go through when the URL cannot be reached directly. Unknown in a preview that changes the nodes. */
  server: pulumi.Output<Target>;
  credentials: pulumi.Output<Credentials>;
}

export function kubernetesProvider(name: string, access: ApiAccess, opts: pulumi.ResourceOptions): k8s.Provider {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a cluster without addons never loads this SDK
  const { Provider } = require("@pulumi/kubernetes/provider") as Pick<typeof k8s, "Provider">;
  const kubeconfig = pulumi
    .all([access.url, access.credentials])
    .apply(([url, credentials]) => renderKubeconfig(name, url, credentials));
  // With an identifier, a kubeconfig that points at another server replaces nothing.
  return new Provider(name, { kubeconfig: pulumi.secret(kubeconfig), clusterIdentifier: access.clusterId }, opts);
}
