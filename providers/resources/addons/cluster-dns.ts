import * as z from "zod";
import { ZONES_KEY } from "../../../config/resolvers";
import { progress } from "../../common/report";
import type { Api } from "../../kubernetes/api";
import { existsInKubeSystem, untilSuccess } from "../../procedures/addons/in-cluster";
import { recreateStalePods } from "../../procedures/addons/stale-pods";
import { peers } from "../../procedures/peers";
import { findApi } from "../../procedures/rollout/servers";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";

const inputs = z.object({
  cluster: z.string(),
  /** The addresses that answer pods. Older pods may have another of them than new ones get. */
  nameservers: z.array(z.string()),
  /** A checksum of what k3s's CoreDNS reads when it starts, unless that is all as k3s has it. */
  coreDns: z.string().optional(),
  /** Whether there is a `ZONES_KEY`. */
  zones: z.boolean().optional(),
});

const context = z.object({ peers });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type ClusterDnsArgs = WithContext<Inputs, Context>;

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

export const clusterDnsProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  check: (_olds, _news, { peers }) => ({ refusals: peers?.refusals }),
  async apply(given, { peers }, previous) {
    const { nameservers, coreDns } = given;
    const seconds = peers.startTimeout;
    if (previous?.zones && !given.zones) await dropZones(await findApi(peers));
    if (coreDns !== previous?.coreDns) await restartCoreDns(await findApi(peers), seconds);

    const going = previous?.nameservers.filter((address) => !nameservers.includes(address)) ?? [];
    const hadNone = previous?.nameservers.length === 0 && nameservers.length > 0;
    if (going.length > 0 || hadNone) await recreateStalePods(await findApi(peers), going, seconds);
    return {};
  },
});
