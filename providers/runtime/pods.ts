// An external runtime outlives k3s, and would keep the records, shims and mounts of its pods.
import * as z from "zod";
import { unitOf } from "../k3s/layout";
import type { Kind } from "../ledger/kind";
import { UNDO_STAGE } from "../ledger/kind";
import type { Script } from "../remote/shell";
import { sh } from "../remote/shell";

const runtime = z.object({ type: z.string(), socket: z.string(), service: z.string().optional() });

type Runtime = z.output<typeof runtime>;

/** Only a kubelet gives containers this label. */
const LABEL = "io.kubernetes.pod.uid";

function removal({ type, socket, service = "" }: Runtime): Script {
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
    for shm in $(findmnt -rno TARGET | grep "/sandboxes/$pod/shm$"); do umount "$shm"; done
  done
  ${ctr} containers delete $pods
  systemctl restart -- ${service}
}`;
}

export const podsKind: Kind<Runtime, boolean, Runtime> = {
  name: "runtime-pods",
  saved: runtime,
  // While the runtime still runs.
  undoStage: UNDO_STAGE.services - 1,

  async observe(machine, _id, { want, saved }) {
    if (want || !saved) return false;
    const isUp = saved.service ? sh`systemctl -q is-active -- ${saved.service}` : sh`[ -S ${saved.socket} ]`;
    // A k3s that still runs was never ours, as when its adoption failed, and keeps its pods.
    const isAbandoned = sh`${isUp} && ! systemctl -q is-active ${unitOf("server")} ${unitOf("agent")}`;
    return (await machine.attempt("looking at the container runtime", isAbandoned)).status === 0;
  },

  change: (id, want, _found, saved) =>
    saved && saved.service === want.service ? undefined : { what: id, saved: want },

  undo: (_id, isAbandoned, saved) =>
    isAbandoned ? { what: `removing the pods from ${saved.type}`, script: removal(saved), seconds: 300 } : undefined,
};
