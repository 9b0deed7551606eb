// Swap off, whatever switched it on, and still off after a reboot.
import { note } from "../../../common/report";
import { file } from "../../../ledger/file";
import type { Item } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import type { Ledger } from "../../../ledger/ledger";
import { ledgerOf } from "../../../ledger/ledger";
import type { Machine } from "../../../ssh/machine";
import { lines, sh } from "../../../ssh/shell";
import type { ServiceManager } from "../../os/service-manager";
import { servicesOf, unit, unitKind } from "../../os/services";
import { ACTIVE_SWAP_SCRIPT, parseActiveSwap, swapOffKind } from "./active";
import { armbianKind, fstabKind } from "./edits";

const ARMBIAN = "/etc/default/armbian-zram-config";
const RPI_SWAP = "/etc/rpi/swap.conf";

export function swapItems(sources: string, ledger: Ledger, services: ServiceManager): Item[] {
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
    ...[...earlier, ...services.swap.statesFor(sources)].map(([name, state]) => unit(name, state)),
    ...(rpiSwap ? file(`${RPI_SWAP}.d/99-k3s-pulumi.conf`, "[Main]\nMechanism=none\n", { exclusive: true }) : []),
  ];
}

export async function wantedSwap(machine: Machine): Promise<Item[]> {
  if (machine.facts.container) {
    note(machine.name, "swap is left alone in a container, where it is the host's");
    return [];
  }
  const services = servicesOf(machine.facts);
  const list = lines(ACTIVE_SWAP_SCRIPT, sh`[ ! -e ${RPI_SWAP} ] || echo ${RPI_SWAP}`, services.swap.listSources);
  const [sources, ledger] = await Promise.all([machine.run("looking for swap", list), ledgerOf(machine)]);
  return swapItems(sources, ledger, services);
}
