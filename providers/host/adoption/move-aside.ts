// Moving another installer's files out of the way, and back.
import { dirname } from "node:path/posix";
import { LEDGER_DIRECTORY, ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { adoptedMemo } from "../claim/claim";
import { TOOLS } from "../k3s/files";
import { CONFIG_FILE, DROP_INS, pathsOf, serviceOf } from "../k3s/paths";
import { realPath } from "../os/portable";
import type { ServiceManager } from "../os/service-manager";
import { servicesOf } from "../os/services";
import type { Foreign } from "./foreign";

export const KEPT = `${LEDGER_DIRECTORY}/before-adoption`;

/** The installer's own scripts would remove k3s behind Pulumi's back. */
function scriptsOf({ unit, binary }: Foreign): string[] {
  const names = ["k3s-killall", "k3s-install", "k3s-uninstall", "k3s-agent-uninstall"];
  const ofUnit = unit.replace(/(\.service)?$/, "-uninstall");
  return [...new Set([...names, ofUnit])].map((name) => `${dirname(binary)}/${name}.sh`);
}

/** What adoption takes away from the machine. `declared` are the paths of `prep.files`, which stay. */
export async function replacedPaths(machine: Machine, foreign: Foreign, declared: string[]): Promise<string[]> {
  const paths = [...foreign.paths, servicesOf(machine.facts).filesOf(foreign.unit).atBoot, ...scriptsOf(foreign)];
  const look = sh`for path in ${paths.filter((path) => !declared.includes(path))}; do
  if [ -e "$path" ] || [ -L "$path" ]; then printf '%s\0' "$path"; fi
done`;
  return (await machine.run("looking for the installer's files", look)).split("\0").filter(Boolean);
}

const copy = (from: string, to: string): Script => sh`mkdir -p ${dirname(to)}; rm -f ${to}; cp -a ${from} ${to}`;

export function moveAside(services: ServiceManager, { unit }: Foreign, paths: string[]): Script {
  return lines(
    ...paths.map((path) => copy(path, KEPT + path)),
    services.stop(unit),
    sh`rm -f ${paths}; rmdir ${services.filesOf(unit).definition}.d 2>/dev/null || :`,
  );
}

export function moveBack(services: ServiceManager, { unit, role }: Foreign, paths: string[]): Script {
  const ours = serviceOf(role);
  const { definition, environment, atBoot } = services.filesOf(ours);
  return lines(
    sh`{ ${services.stop(ours)}; } || :
rm -f ${definition} ${environment} ${atBoot} ${CONFIG_FILE} ${DROP_INS}/10-join.yaml ${DROP_INS}/20-labels.yaml`,
    ...paths.map((path) => copy(KEPT + path, path)),
    sh`${services.commands.reload}`,
    services.start(unit),
  );
}

/** The first installer's links to k3s are in no ledger, and would be left pointing at nothing. */
export async function removeInstallersLinks(machine: Machine): Promise<void> {
  if (!adoptedMemo.read(await ledgerOf(machine))) return;
  const { programs, binary } = pathsOf(machine.facts);
  const remove = sh`for link in ${TOOLS.map((tool) => `${programs}/${tool}`)}; do
  if [ -L "$link" ] && [ "$(${realPath(sh`"$link"`)})" = "$(${realPath(binary)})" ]; then rm -f "$link"; fi
done`;
  await machine.run("removing the links to k3s", remove);
}
