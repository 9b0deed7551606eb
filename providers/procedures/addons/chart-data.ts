// Helm deletes whatever a chart made, so the namespaces, volumes, claims and CRDs among that need guarding.
import * as z from "zod";
import { Failure } from "../../common/report";
import type { Api } from "../../kubernetes/api";
import { metadata } from "./in-cluster";

const POLICY = "helm.sh/resource-policy";
/** Tells our `keep`, which only upgrades heed, from the chart's own, which an uninstall heeds too. */
const ADDED_BY_US = "k3s-pulumi/kept";

interface DataObject {
  /** As `addons.delete` spells it. */
  title: string;
  annotations: Record<string, string>;
}

/** The kubectl arguments for `Kind/name` or `Kind/namespace/name`. */
export function argumentsFor(title: string): string[] {
  const [kind = "", first = "", second] = title.split("/");
  return second ? [kind, second, `--namespace=${first}`] : [kind, first];
}

async function dataObjectsIn(api: Api, releases: string[]): Promise<DataObject[]> {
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

export async function protectFromUpgrades(api: Api, release: string): Promise<void> {
  const unmarked = (await dataObjectsIn(api, [release])).filter(({ annotations }) => !annotations[POLICY]);
  const marks = [`${POLICY}=keep`, `${ADDED_BY_US}=true`];
  for (const { title } of unmarked)
    await api.kubectl(`marking ${title}`, ["annotate", ...argumentsFor(title), ...marks]);
}

export async function refuseDataLoss(api: Api, releases: string[], consents: string[]): Promise<void> {
  const lost = (await dataObjectsIn(api, releases))
    .filter(({ annotations }) => annotations[POLICY] !== "keep" || annotations[ADDED_BY_US])
    .map(({ title }) => title)
    .filter((title) => !consents.includes(title));
  if (lost.length === 0) return;
  throw new Failure(
    `Uninstalling ${releases.join(", ")} would delete ${lost.join(", ")}. Nothing was deleted. ` +
      "To delete them, list them in k3s:addons.delete. To keep them, put the chart back with `mode: external`.",
  );
}
