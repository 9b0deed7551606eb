import type { Provider } from "../lifecycle";
import { apiRouteProvider } from "../remote/api-route";
import { cniPluginsProvider } from "./cni-plugins";
import { externalRuntimeProvider } from "./external-runtime";
import { userKubeconfigProvider } from "./user-kubeconfig";

export const runtimeProviders: Record<string, Provider> = {
  ApiRoute: apiRouteProvider,
  CniPlugins: cniPluginsProvider,
  Runtime: externalRuntimeProvider,
  UserKubeconfig: userKubeconfigProvider,
};
