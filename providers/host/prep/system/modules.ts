import * as z from "zod";
import { note } from "../../../common/report";
import { file } from "../../../ledger/file";
import type { Item, Kind } from "../../../ledger/kind";
import { item, UNDO_STAGE } from "../../../ledger/kind";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import type { SystemInputs } from "../settings";

export const moduleKind: Kind<null, boolean, null> = {
  name: "module",
  saved: z.null(),
  // After the sysctls, some of which go with their module.
  undoStage: UNDO_STAGE.resumed,
  setAtBoot: true,

  observe(machine, name) {
    // A module that is built in may have no folder, and modprobe then finds nothing to do. BusyBox's has no -n.
    const loaded = sh`[ -d /sys/module/${name} ] || { todo=$(modprobe -nv ${name} || modprobe -D ${name}) && [ -z "$todo" ]; }`;
    return machine.holds(`looking for the module ${name}`, loaded);
  },

  change: (name, _want, loaded) =>
    loaded ? undefined : { what: `the module ${name} is not loaded`, saved: null, script: sh`modprobe ${name}` },

  // The kernel refuses while a module is in use, but the links that depend on it do not count as use.
  // For the same reason not `modprobe -r`, which takes `bridge` along with `br_netfilter`.
  undo(name) {
    const type = name === "br_netfilter" ? "bridge" : name;
    // BusyBox's ip cannot list links by their type.
    const links = sh`ip -o link show type ${type} 2>/dev/null || grep -lsx ${`DEVTYPE=${type}`} /sys/class/net/*/uevent`;
    return { what: `unloading ${name}`, script: sh`[ -n "$(${links})" ] || rmmod ${name} 2>/dev/null || :` };
  },
};

/**
 * Modules, loaded now and by `/etc/modules-load.d/<name>.conf`. One that the kernel lacks is skipped with a note,
 * unless it is `required`.
 */
export async function moduleItems(
  machine: Machine,
  modules: string[],
  name: string,
  required: string[] = [],
): Promise<Item[]> {
  const canonical = (module: string): string => module.replaceAll("-", "_");
  const names = [...new Set(modules.map(canonical))];
  const { container } = machine.facts;
  const output = await machine.run(
    "looking for kernel modules",
    sh`for name in ${names}; do [ -d "/sys/module/$name" ] || ${container ? [] : sh`modprobe -qn "$name" || modprobe -qD "$name" >/dev/null ||`} echo "$name"; done`,
  );
  const absent = output.split("\n").filter(Boolean);
  if (container) {
    const advice = `a container cannot load kernel modules; unless they are built in, load these on its host: ${absent.join(" ")}`;
    if (absent.length > 0) note(machine.name, advice);
    return [];
  }
  const skipped = absent.filter((module) => !required.map(canonical).includes(module));
  if (skipped.length > 0)
    note(machine.name, `the kernel lacks these modules, so they are skipped: ${skipped.join(" ")}`);
  const wanted = names.filter((module) => !skipped.includes(module));
  if (wanted.length === 0) return [];
  return [
    ...wanted.map((module) => item(moduleKind, module, null)),
    ...file(`/etc/modules-load.d/${name}.conf`, `${wanted.join("\n")}\n`, { exclusive: true }),
  ];
}

export const modules: Subject<SystemInputs> = {
  name: "modules",
  wanted: (machine, { modules = [], supportModules = [] }) =>
    moduleItems(machine, [...supportModules, ...modules], "k3s-pulumi", modules),
};
