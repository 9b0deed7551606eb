// The Leases of kube-system, as `kubectl get`, `create` and `replace` see them with `--raw`.
import { NotModelled } from "../shell/command";
import type { Datastore, LeaseObject } from "./datastore";
import { ApiError } from "./nodes";

export const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const KIND = "leases.coordination.k8s.io";

export function leaseNamed({ objects }: Datastore, name: string): LeaseObject {
  const lease = objects.locks[name];
  if (!lease) throw new ApiError("NotFound", `${KIND} "${name}" not found`);
  return lease;
}

/** A `replace` creates a Lease that does not exist. */
export function storeLease(datastore: Datastore, verb: string, path: string, lease: LeaseObject): LeaseObject {
  const { name, resourceVersion } = lease.metadata;
  if (path !== (verb === "create" ? LEASES : `${LEASES}/${name}`)) throw new NotModelled(`kubectl ${verb} at ${path}`);
  for (const time of [lease.spec.acquireTime, lease.spec.renewTime])
    if (time && !/\.\d{6}Z$/.test(time)) throw new ApiError("BadRequest", `parsing time "${time}"`);
  const old = datastore.objects.locks[name];
  if (old && verb === "create") throw new ApiError("AlreadyExists", `${KIND} "${name}" already exists`);
  if (old && old.metadata.resourceVersion !== resourceVersion)
    throw new ApiError("Conflict", `Operation cannot be fulfilled on ${KIND} "${name}": the object has been modified`);
  lease.metadata.resourceVersion = String(++datastore.revision);
  return (datastore.objects.locks[name] = lease);
}
