// What the addons' resources share. They act in `apply` only, so no delete ever needs the cluster.
import * as z from "zod";
import type { Api } from "../cluster/api";
import { findApi } from "../cluster/api";
import type { Peers } from "../cluster/peers";
import { peers } from "../cluster/peers";

export const inCluster = { cluster: z.string(), __peers: peers.optional() };

export function apiOf({ __peers }: { __peers?: Peers }): Promise<Api> {
  return findApi(__peers as Peers);
}

export async function itemsAt<T>(api: Api, path: string, item: z.ZodType<T>): Promise<T[]> {
  return (await api.get(path, z.object({ items: z.array(item) }))).items;
}

export async function existsInKubeSystem(api: Api, object: string): Promise<boolean> {
  const args = ["get", "--namespace=kube-system", object, "--ignore-not-found", "--output=name"];
  return (await api.kubectl(`looking for ${object}`, args)).trim() !== "";
}
