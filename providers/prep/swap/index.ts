// Swap off, whatever switched it on, and still off after a reboot.
import * as z from "zod";
import { file } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import { item } from "../../ledger/kind";
import type { Ledger } from "../../ledger/ledger";
import { ledgerOf } from "../../ledger/ledger";
import type { UnitState } from "../../ledger/unit";
import { unit, unitKind } from "../../ledger/unit";
import { fromSubjects, nodeProvider } from "../../on-node";
import type { Machine } from "../../remote/machine";
import { sh } from "../../remote/shell";
import { target } from "../../remote/target";
import { note } from "../../report";
import { ACTIVE_SWAP_SCRIPT, parseActiveSwap, swapOffKind } from "./active";
import { armbianKind, fstabKind } from "./edits";

const SERVICES = ["zramswap.service", "dphys-swapfile.service", "zram-config.service"];
const ARMBIAN = "/etc/default/armbian-zram-config";
const RPI_SWAP = "/etc/rpi/swap.conf";

const SOURCES_SCRIPT = sh`${ACTIVE_SWAP_SCRIPT}
[ ! -e ${RPI_SWAP} ] || echo ${RPI_SWAP}
systemctl show --all -p Id,LoadState,FragmentPath,SourcePath '*.swap' ${SERVICES}`;

/** How each unit that can switch swap on is kept from it, given `systemctl show`. */
function unitStates(shown: string): [string, Partial<UnitState>][] {
  return shown.split("\n\n").flatMap((block): [string, Partial<UnitState>][] => {
    const property = (name: string): string => new RegExp(`^${name}=(.*)$`, "m").exec(block)?.[1] ?? "";
    const [name, fragment] = [property("Id"), property("FragmentPath")];
    if (property("LoadState") !== "loaded" || !fragment || property("SourcePath") === "/etc/fstab") return [];
    if (SERVICES.includes(name)) return [[name, { enabled: false, active: false }]];
    // A mask would need the place of the unit's own file.
    if (fragment.startsWith("/etc/")) return [[name, { enabled: false }]];
    // gpt-auto's name for a partition can change from boot to boot.
    const names = fragment.includes("/generator.late/") ? [name, "swap.target"] : [name];
    return names.map((masked) => [masked, { masked: true }]);
  });
}

export function swapItems(sources: string, ledger: Ledger): Item[] {
  // What we have switched off no longer shows, and must stay off.
  const areas = [...ledger.saved(swapOffKind).keys(), ...[...parseActiveSwap(sources).areas.keys()].reverse()];
  const earlier = [...ledger.saved(unitKind)]
    .filter(([name]) => name.endsWith(".swap") || name === "swap.target")
    .map(([name, saved]) => [name, "masked" in saved ? { masked: true } : { enabled: false }] as const);
  const rpiSwap = sources.split("\n").includes(RPI_SWAP);
  return [
    ...areas.map((path) => item(swapOffKind, path, null)),
    item(fstabKind, "/etc/fstab", null),
    item(armbianKind, ARMBIAN, null),
    ...[...earlier, ...unitStates(sources)].map(([name, state]) => unit(name, state)),
    ...(rpiSwap ? file(`${RPI_SWAP}.d/99-k3s-pulumi.conf`, "[Main]\nMechanism=none\n", { exclusive: true }) : []),
  ];
}

async function wanted(machine: Machine): Promise<Item[]> {
  if (machine.facts.container) {
    note(machine.name, "swap is left alone in a container, where it is the host's");
    return [];
  }
  return swapItems(...(await Promise.all([machine.run("looking for swap", SOURCES_SCRIPT), ledgerOf(machine)])));
}

const inputs = z.object({ node: target });

export type SwapInputs = z.output<typeof inputs>;

export const swapProvider = nodeProvider(fromSubjects<SwapInputs>(inputs, [{ name: "swap", wanted }]));
