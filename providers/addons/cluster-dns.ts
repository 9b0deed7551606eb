import * as z from "zod";
import type { Api } from "../cluster/api";
import { defineProvider } from "../lifecycle";
import { progress } from "../report";
import { untilSuccess } from "./condition";
import { apiOf, existsInKubeSystem, inCluster } from "./in-cluster";
import { recreateStalePods } from "./stale-pods";

const inputs = z.object({
  ...inCluster,
  /** The addresses that answer pods. Older pods may have another of them than new ones get. */
  nameservers: z.array(z.string()),
  /** A checksum of what k3s's CoreDNS reads when it starts, unless that is all as k3s has it. */
  coreDns: z.string().optional(),
  /** Whether there is a `ZONES_KEY`. */
  zones: z.boolean().optional(),
});

export type ClusterDnsInputs = z.output<typeof inputs>;

/** Our key in the ConfigMap `coredns-custom`. */
export const ZONES_KEY = "k3s-pulumi.server";

/** Pulumi would take the key back only after CoreDNS has restarted. */
async function dropZones(api: Api): Promise<void> {
  const target = "configmap/coredns-custom";
  if (!(await existsInKubeSystem(api, target))) return;
  const patch = JSON.stringify({ data: { [ZONES_KEY]: null } });
  await api.kubectl("removing DNS zones", [
    "patch",
    "--namespace=kube-system",
    target,
    "--type=merge",
    "--patch",
    patch,
  ]);
}

/** A new pod has the new settings at once; a running one would see zones within minutes, and upstreams never. */
async function restartCoreDns(api: Api, seconds: number): Promise<void> {
  if (!(await existsInKubeSystem(api, "deployment/coredns"))) return;
  progress("cluster", "restarting CoreDNS with the new settings");
  const coreDns = ["--namespace=kube-system", "deployment/coredns"];
  await api.kubectl("restarting CoreDNS", ["rollout", "restart", ...coreDns]);
  await untilSuccess(api, "CoreDNS", seconds, ["rollout", "status", "--timeout=5s", ...coreDns]);
}

export const clusterDnsProvider = defineProvider<ClusterDnsInputs>({
  inputs,
  async apply(given, previous) {
    const { nameservers, coreDns, __peers } = given;
    const seconds = __peers?.startTimeout ?? 300;
    if (previous?.zones && !given.zones) await dropZones(await apiOf(given));
    if (coreDns !== previous?.coreDns) await restartCoreDns(await apiOf(given), seconds);

    const going = previous?.nameservers.filter((address) => !nameservers.includes(address)) ?? [];
    const hadNone = previous?.nameservers.length === 0 && nameservers.length > 0;
    if (going.length > 0 || hadNone) await recreateStalePods(await apiOf(given), going, seconds);
    return {};
  },
});
