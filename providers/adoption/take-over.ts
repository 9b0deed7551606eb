// Moving a foreign k3s into our layout. Its data stays where it is, and its pods keep running.
import { httpsUrl } from "../../config/addresses";
import { findApi } from "../cluster/api";
import { disrupt } from "../cluster/disruption";
import type { Peers } from "../cluster/peers";
import type { Join } from "../k3s/files";
import type { Installation } from "../k3s/installation";
import { writeJoin } from "../k3s/installation";
import { bootLinkOf, CONFIG_FILE, DROP_INS, unitOf } from "../k3s/layout";
import { restart } from "../k3s/restart";
import { LEDGER_DIRECTORY } from "../ledger/ledger";
import type { Script } from "../remote/shell";
import { sh } from "../remote/shell";
import { Failure, messageOf } from "../report";
import type { Foreign } from "./foreign";

const UNITS = "/etc/systemd/system";
const KEPT = `${LEDGER_DIRECTORY}/before-adoption`;

/** The installer's own scripts would remove k3s behind Pulumi's back. */
const SCRIPTS = ["killall", "uninstall", "agent-uninstall", "install"].map((name) => `/usr/local/bin/k3s-${name}.sh`);

export function replacedPaths(foreign: Foreign): string[] {
  return [...foreign.paths, bootLinkOf(foreign.unit), ...SCRIPTS];
}

function moveAside(foreign: Foreign): Script {
  return sh`set --; mkdir -p ${KEPT}; systemctl stop ${foreign.unit}
for path in ${replacedPaths(foreign)}; do
  if [ -e "$path" ] || [ -L "$path" ]; then cp -a --parents "$path" ${KEPT}; set -- "$@" "$path"; fi
done
rm -f "$@"; rmdir ${UNITS}/${foreign.unit}.d 2>/dev/null || :`;
}

function moveBack(foreign: Foreign): Script {
  const ours = unitOf(foreign.role);
  return sh`systemctl stop ${ours} || :
rm -f ${UNITS}/${ours} ${UNITS}/${ours}.env ${bootLinkOf(ours)} ${CONFIG_FILE} ${DROP_INS}/10-join.yaml ${DROP_INS}/20-labels.yaml
cd ${KEPT}; find . ! -type d -exec cp -a --parents {} / \;
systemctl daemon-reload; systemctl start --no-block ${foreign.unit}`;
}

async function joinOf({ inputs }: Installation, peers: Peers): Promise<Join> {
  if (inputs.role === "server") return inputs.datastore === "etcd" ? { "cluster-init": true } : {};
  return { server: httpsUrl((await findApi(peers)).claim.addresses[0] ?? "", peers.apiPort) };
}

export function takeOver(installation: Installation, cluster: Peers, foreign: Foreign): Promise<void> {
  const { machine, inputs } = installation;
  const peers = { ...cluster, batch: 1, drain: { ...cluster.drain, enabled: false } };
  return disrupt({ machine, peers, role: inputs.role, why: `taking over ${foreign.unit}` }, async (expected) => {
    const join = await joinOf(installation, peers);
    await machine.run("moving the old files aside", moveAside(foreign), 300);
    try {
      await writeJoin(machine, inputs.node, join);
      await restart(installation, peers, expected);
    } catch (error) {
      await machine.run("putting the old files back", moveBack(foreign), 300);
      throw new Failure(`${messageOf(error)}\nThe old unit and its files were put back and started.`);
    }
  });
}
