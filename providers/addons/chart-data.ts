// Helm deletes whatever a chart made, so the namespaces, volumes, claims and CRDs among that need guarding.
import * as z from "zod";
import type { Api } from "../cluster/api";
import { defineProvider } from "../lifecycle";
import { Failure } from "../report";
import { apiOf, inCluster } from "./in-cluster";
import { metadata } from "./objects";

const POLICY = "helm.sh/resource-policy";
/** Tells our `keep`, which only upgrades heed, from the chart's own, which an uninstall heeds too. */
const OURS = "k3s-pulumi/kept";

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

async function holdersIn(api: Api, releases: string[]): Promise<Holder[]> {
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

const inputs = z.object({ ...inCluster, release: z.string(), revision: z.number() });

export type ChartDataInputs = z.output<typeof inputs>;

/** Follows each revision of a release, and keeps later ones from pruning what holds data. */
export const chartDataProvider = defineProvider<ChartDataInputs>({
  inputs,
  async apply(given) {
    const api = await apiOf(given);
    const bare = (await holdersIn(api, [given.release])).filter(({ annotations }) => !annotations[POLICY]);
    for (const { title } of bare) {
      await api.kubectl(`marking ${title}`, ["annotate", ...argumentsFor(title), `${POLICY}=keep`, `${OURS}=true`]);
    }
    return {};
  },
});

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
