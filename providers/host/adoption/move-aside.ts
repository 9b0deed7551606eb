// Moving another installer's files out of the way, and back.
import { LEDGER_DIRECTORY } from "../../ledger/ledger";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import { CONFIG_FILE, DROP_INS, serviceOf } from "../k3s/paths";
import { bootLinkOf, UNITS } from "../os/systemd";
import type { Foreign } from "./foreign";

const KEPT = `${LEDGER_DIRECTORY}/before-adoption`;

/** The installer's own scripts would remove k3s behind Pulumi's back. */
const SCRIPTS = ["killall", "uninstall", "agent-uninstall", "install"].map((name) => `/usr/local/bin/k3s-${name}.sh`);

export function replacedPaths(foreign: Foreign): string[] {
  return [...foreign.paths, bootLinkOf(foreign.unit), ...SCRIPTS];
}

export function moveAside(foreign: Foreign): Script {
  return sh`set --; mkdir -p ${KEPT}; systemctl stop ${foreign.unit}
for path in ${replacedPaths(foreign)}; do
  if [ -e "$path" ] || [ -L "$path" ]; then cp -a --parents "$path" ${KEPT}; set -- "$@" "$path"; fi
done
rm -f "$@"; rmdir ${UNITS}/${foreign.unit}.d 2>/dev/null || :`;
}

export function moveBack(foreign: Foreign): Script {
  const ours = serviceOf(foreign.role);
  return sh`systemctl stop ${ours} || :
rm -f ${UNITS}/${ours} ${UNITS}/${ours}.env ${bootLinkOf(ours)} ${CONFIG_FILE} ${DROP_INS}/10-join.yaml ${DROP_INS}/20-labels.yaml
cd ${KEPT}; find . ! -type d -exec cp -a --parents {} / \;
systemctl daemon-reload; systemctl start --no-block ${foreign.unit}`;
}
