// The k3s flags that a container needs, whether or not the stack knows its hypervisor.
import { DEFAULT_DATA_DIRECTORY } from "../../../../config/k3s-conventions";
import { note } from "../../../common/report";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import { hostFlags } from "../../k3s/host-flags";
import { removeTrees } from "../../os/portable";

/** Only a trial tells: ZFS, for one, can since its release 2.2. The mount ends with its own mount namespace. */
async function canOverlay(machine: Machine, directory: string): Promise<boolean> {
  const mount = "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged && : >merged/file";
  const verdict = await machine.run(
    "trying overlayfs",
    sh`parent=${directory}
while [ ! -d "$parent" ]; do parent=$(dirname "$parent"); done
trial=$(mktemp -d "$parent/.k3s-pulumi-trial.XXXXXX")
if (cd "$trial" && mkdir lower upper work merged && unshare --mount sh -c ${mount}) 2>/dev/null; then printf works; fi
${removeTrees(sh`"$trial"`)}`,
  );
  return verdict === "works";
}

export const containerFlags: Subject<{ dataDir?: string }> = {
  name: "container-flags",
  async wanted(machine, { dataDir = DEFAULT_DATA_DIRECTORY }) {
    const { container, userNamespace } = machine.facts;
    if (!container) return [];
    const overlays = await canOverlay(machine, `${dataDir}/agent/containerd`);
    if (!overlays) {
      const advice = `Give the container an ext4 volume there, or use ZFS 2.2 or later`;
      note(
        machine.name,
        `overlayfs does not work in ${dataDir}, so k3s gets snapshotter: native, which takes far more disk. ${advice}`,
      );
    }
    const flags = {
      ...(!overlays && { snapshotter: "native" }),
      ...(userNamespace && { "kubelet-arg": ["feature-gates=KubeletInUserNamespace=true"] }),
    };
    return Object.keys(flags).length > 0 ? [hostFlags("container", flags)] : [];
  },
};
