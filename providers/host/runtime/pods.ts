// An external runtime outlives k3s, and would keep the records, shims and mounts of its pods.
import * as z from "zod";
import type { Kind } from "../../ledger/kind";
import { UNDO_STAGE } from "../../ledger/kind";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import { serviceOf } from "../k3s/paths";
import type { ServiceManager } from "../os/service-manager";
import { servicesOf } from "../os/services";

const runtime = z.object({ type: z.string(), socket: z.string(), service: z.string().optional() });

type Runtime = z.output<typeof runtime>;

/** Only a kubelet gives containers this label. */
const LABEL = "io.kubernetes.pod.uid";

function removal({ type, socket, service = "" }: Runtime, services: ServiceManager): Script {
  if (type === "docker") {
    const docker = sh`docker -H ${`unix://${socket}`}`;
    return sh`pods=$(${docker} ps -aq --filter ${`label=${LABEL}`}); [ -z "$pods" ] || ${docker} rm -fv $pods >/dev/null`;
  }
  if (type !== "containerd") return sh`! command -v crictl >/dev/null || crictl -r ${`unix://${socket}`} rmp -fa || :`;
  const ctr = sh`ctr -a ${socket} -n k8s.io`;
  // The CRI plugin is not told of any of this, and only forgets the sandboxes when it next starts.
  return sh`pods=$(${ctr} containers list -q ${`labels."${LABEL}"`})
[ -z "$pods" ] || {
  for pod in $pods; do
    ${ctr} tasks delete -f "$pod" 2>/dev/null || :
    for shm in $(cut -d ' ' -f 2 /proc/mounts | grep "/sandboxes/$pod/shm$"); do umount "$shm"; done
  done
  ${ctr} containers delete $pods
  ${services.commands.restartIfActive(service)}
}`;
}

export const podsKind: Kind<Runtime, boolean, Runtime> = {
  name: "runtime-pods",
  saved: runtime,
  // While the runtime still runs.
  undoStage: UNDO_STAGE.services - 1,

  async observe(machine, _id, { want, saved }) {
    if (want || !saved) return false;
    const services = servicesOf(machine.facts);
    const isUp = saved.service ? services.isActive(saved.service) : sh`[ -S ${saved.socket} ]`;
    // A k3s that still runs was never ours, as when its adoption failed, and keeps its pods.
    const isAbandoned = sh`${isUp} && ! ${services.isActive(serviceOf("server"), serviceOf("agent"))}`;
    return (await machine.attempt("looking at the container runtime", isAbandoned)).status === 0;
  },

  change: (id, want, _found, saved) =>
    saved && saved.service === want.service ? undefined : { what: id, saved: want },

  undo: (_id, isAbandoned, saved, facts) =>
    isAbandoned
      ? { what: `removing the pods from ${saved.type}`, script: removal(saved, servicesOf(facts)), seconds: 300 }
      : undefined,
};
