import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterConfig } from "../config/cluster";
import type { Credentials } from "../providers/host/k3s/certificates";
import { K3sResource } from "../providers/pulumi/resource";
import type { ApiRouteInputs } from "../providers/resources/api-route";
import type { Target } from "../providers/ssh/target";
import { renderKubeconfig, renderTunnelKubeconfig } from "./kubeconfig";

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
function routeOf(
  name: string,
  { cluster, server }: ApiAccess,
  opts: pulumi.ResourceOptions,
): pulumi.Input<Target | false> {
  if (cluster.apiTunnel === false) return false;
  const inputs = { through: server, always: cluster.apiTunnel };
  return new K3sResource<ApiRouteInputs, ApiRouteInputs>("ApiRoute", name, inputs, opts).result("through");
}

/** A provider that takes over objects which exist already, and updates ConfigMaps and Secrets in place. */
export function providerFor(
  name: string,
  args: k8s.ProviderArgs & { kubeconfig: pulumi.Output<string> },
  opts: pulumi.ResourceOptions,
): k8s.Provider {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a cluster without addons never loads this SDK
  const { Provider } = require("@pulumi/kubernetes/provider") as Pick<typeof k8s, "Provider">;
  const behaviour = { upsertExistingObjects: true, enableConfigMapMutable: true, enableSecretMutable: true };
  return new Provider(name, { ...args, ...behaviour, kubeconfig: pulumi.secret(args.kubeconfig) }, opts);
}

export function kubernetesProvider(name: string, access: ApiAccess, opts: pulumi.ResourceOptions): k8s.Provider {
  const kubeconfig = pulumi
    .all([access.url, access.credentials, routeOf(name, access, { parent: opts.parent, aliases: opts.aliases })])
    .apply(([url, credentials, through]) =>
      through
        ? renderTunnelKubeconfig(name, access.cluster, through, credentials)
        : renderKubeconfig(name, url, credentials),
    );
  // With an identifier, a kubeconfig that points at another server replaces nothing.
  return providerFor(name, { kubeconfig, clusterIdentifier: access.clusterId }, opts);
}
