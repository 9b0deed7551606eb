// Helm deletes whatever a chart made, so the namespaces, volumes, claims and CRDs among that need guarding.
import * as z from "zod";
import { Failure } from "../../common/report";
import type { Api } from "../../kubernetes/api";
import { metadata } from "./objects";

export const POLICY = "helm.sh/resource-policy";
/** Tells our `keep`, which only upgrades heed, from the chart's own, which an uninstall heeds too. */
export const OURS = "k3s-pulumi/kept";

interface Holder {
  /** As `addons.delete` spells it. */
  title: string;
  annotations: Record<string, string>;
}

/** The kubectl arguments for `Kind/name` or `Kind/namespace/name`. */
export function argumentsFor(title: string): string[] {
  const [kind = "", first = "", second] = title.split("/");
  return second ? [kind, second, `--namespace=${first}`] : [kind, first];
}

export async function holdersIn(api: Api, releases: string[]): Promise<Holder[]> {
  const listing = await api.kubectl("looking for the charts' data", [
    "get",
    "namespaces,persistentvolumes,persistentvolumeclaims,customresourcedefinitions",
    "--all-namespaces",
    "--selector=app.kubernetes.io/managed-by=Helm",
    String.raw`--output=jsonpath={range .items[*]}{.kind} {.metadata}{"\n"}{end}`,
  ]);
  return listing
    .split("\n")
    .filter(Boolean)
    .flatMap((row) => {
      const kind = z.string().parse(row.split(" ")[0]);
      const { name, namespace, annotations, deletionTimestamp } = metadata.parse(JSON.parse(row.slice(kind.length)));
      const release = `${annotations["meta.helm.sh/release-namespace"]}/${annotations["meta.helm.sh/release-name"]}`;
      const title = [kind, namespace, name].filter(Boolean).join("/");
      return releases.includes(release) && !deletionTimestamp ? [{ title, annotations }] : [];
    });
}

export async function refuseDataLoss(api: Api, releases: string[], consents: string[]): Promise<void> {
  const lost = (await holdersIn(api, releases))
    .filter(({ annotations }) => annotations[POLICY] !== "keep" || annotations[OURS])
    .map(({ title }) => title)
    .filter((title) => !consents.includes(title));
  if (lost.length === 0) return;
  throw new Failure(
    `Uninstalling ${releases.join(", ")} would delete ${lost.join(", ")}. Nothing was deleted. ` +
      "Name them in k3s:addons.delete, or put the chart back with `mode: external` to leave it as it is.",
  );
}
