// The part of OLM's uninstall that needs its operator, and the APIService that is in none of its manifests.
import { progress } from "../../common/report";
import type { Api } from "../../kubernetes/api";
import { untilSuccess } from "./in-cluster";

const IN_ORDER = ["subscriptions", "installplans", "clusterserviceversions", "catalogsources"];

export async function emptyOlm(api: Api, seconds: number): Promise<void> {
  progress("cluster", "removing OLM's operators and catalogs");
  const wanted = IN_ORDER.map((plural) => `${plural}.operators.coreos.com`);
  const known = await api.kubectl("looking for OLM", ["get", "crd", ...wanted, "--ignore-not-found", "--output=name"]);
  const remove = (what: string, ...args: string[]): Promise<void> =>
    untilSuccess(api, `${what} to go`, seconds, ["delete", ...args, "--timeout=8s"]);
  for (const kind of wanted.filter((name) => known.includes(name)))
    await remove(kind, kind, "--all", "--all-namespaces");
  // Left behind, it breaks discovery, and then no namespace in the cluster can be deleted.
  await remove("OLM's APIService", "apiservice", "v1.packages.operators.coreos.com", "--ignore-not-found");
}

/** Stands for OLM among the releases, which are `namespace/name`. */
export const OLM = "olm";
