// Uninstalling k3s from a machine whose ledger was emptied or deleted.
import { progress } from "../../common/report";
import { reconcile, undoChanges } from "../../host/changes";
import { TOOLS } from "../../host/k3s/files";
import { CONFIG_FILE, pathsOf, serviceOf } from "../../host/k3s/paths";
import type { InstallInputs } from "../../host/k3s/settings";
import { installOwner } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import { teardownItems } from "../../host/teardown";
import { fileKind, HEADER } from "../../ledger/file";
import { LEDGER_DIRECTORY, ledgerBecame, ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { lines, sh } from "../../ssh/shell";

/** Whether k3s is on the machine with no record of it, and has a config file that we wrote for this node's cluster. */
export async function isOursWithoutLedger(machine: Machine, { token }: InstallInputs): Promise<boolean> {
  if ((await ledgerOf(machine)).entries.length > 0) return false;
  const stdout = await machine.ask("reading the config file", sh`cat ${CONFIG_FILE}`);
  return stdout.startsWith(HEADER) && stdout.includes(JSON.stringify(token));
}

/** Removes what only k3s and its install make, as for an adopted node. */
export async function uninstallWithoutLedger(machine: Machine, inputs: InstallInputs): Promise<void> {
  const { node, role, env } = inputs;
  const [services, { binary, programs }] = [servicesOf(machine.facts), pathsOf(machine.facts)];
  const { definition } = services.k3sFiles({ name: serviceOf(role), role, binary, env });
  const kept = `${LEDGER_DIRECTORY}.${Math.round(Date.now() / 1000)}`;
  const keepOriginals = sh`for path in ${LEDGER_DIRECTORY}/original-*; do
  if [ -e "$path" ]; then mv ${LEDGER_DIRECTORY} ${kept}; echo kept; break; fi
done`;
  const hasOriginals = (await machine.run("keeping the replaced files", keepOriginals)) !== "";
  ledgerBecame(machine);

  await reconcile(machine, installOwner(node), teardownItems(inputs, true));
  await undoChanges(machine, installOwner(node));
  const remove = lines(
    sh`for tool in ${TOOLS}; do [ "$(readlink ${programs}/"$tool")" != k3s ] || rm ${programs}/"$tool"; done`,
    sh`rm -f ${binary} ${definition.filter(({ kind }) => kind === fileKind).map(({ id }) => id)}`,
    sh`${services.commands.reload}`,
  );
  await machine.run("removing k3s's files", remove);
  progress(
    node.name,
    "note: its ledger was missing, so k3s is uninstalled, but packages, sysctls, swap, firewall rules and files " +
      `from its preparation stay as they are${hasOriginals ? `; the files that those replaced are in ${kept}` : ""}`,
  );
}
