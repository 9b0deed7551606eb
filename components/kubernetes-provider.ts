import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../config/cluster";
import type { Credentials } from "../providers/cluster/credentials";
import type { ApiRouteInputs } from "../providers/remote/api-route";
import type { Target } from "../providers/remote/target";
import { K3sResource } from "../providers/resource";
import { renderKubeconfig } from "./kubeconfig";
import { renderTunnelKubeconfig } from "./tunnel-kubeconfig";

export interface ApiAccess {
  cluster: ClusterConfig;
  clusterId: pulumi.Output<string>;
  /** The URL to use, known in preview: a server's own, unless `apiEndpoint` names another. */
  url: pulumi.Output<string>;
  /** A server to go through when the URL cannot be reached directly. Unknown in a preview that changes the nodes. */
  server: pulumi.Output<Target>;
  credentials: pulumi.Output<Credentials>;
}

/** The server to tunnel through, or false. */
function routeOf(name: string, { cluster, server }: ApiAccess, parent?: pulumi.Resource): pulumi.Input<Target | false> {
  if (cluster.apiTunnel === false) return false;
  const inputs = { through: server, always: cluster.apiTunnel };
  return new K3sResource<ApiRouteInputs, ApiRouteInputs>("ApiRoute", name, inputs, { parent }).result("through");
}

export function kubernetesProvider(name: string, access: ApiAccess, opts: pulumi.ResourceOptions): k8s.Provider {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a cluster without addons never loads this SDK
  const { Provider } = require("@pulumi/kubernetes/provider") as Pick<typeof k8s, "Provider">;
  const kubeconfig = pulumi
    .all([access.url, access.credentials, routeOf(name, access, opts.parent)])
    .apply(([url, credentials, through]) =>
      through
        ? renderTunnelKubeconfig(name, access.cluster, through, credentials)
        : renderKubeconfig(name, url, credentials),
    );
  const args = {
    kubeconfig: pulumi.secret(kubeconfig),
    // With an identifier, a kubeconfig that points at another server replaces nothing.
    clusterIdentifier: access.clusterId,
    upsertExistingObjects: true,
    enableConfigMapMutable: true,
    enableSecretMutable: true,
  };
  return new Provider(name, args, opts);
}
