// The text that points an external runtime at the CNI directories, and what its own says about cgroups.
import { isDeepStrictEqual } from "node:util";
import type { TomlTable } from "smol-toml";
import { parse, stringify, TomlError } from "smol-toml";
import { isMap } from "../../../config/values";

export const CNI_PLUGIN_DIRECTORY = "/opt/cni/bin";
export const CNI_CONFIG_DIRECTORY = "/etc/cni/net.d";

const NOTICE = "# k3s-pulumi has set the CNI directories, and `pulumi destroy` sets them back.\n";

/** Whole numbers and fractions stay what they were, because containerd tells them apart. */
const read = (text: string): TomlTable => parse(text, { integersAsBigInt: true });
const render = (config: TomlTable): string => stringify(config, { numbersAsFloat: true });

const disabledIn = (config: TomlTable): string[] => (config.disabled_plugins as string[] | undefined) ?? [];
const isCri = (plugin: string): boolean => /(^|\.)cri(\.|$)/.test(plugin);

function tableAt(root: TomlTable, ...path: string[]): TomlTable {
  return path.reduce<TomlTable>((table, key) => (isMap(table[key]) ? table[key] : (table[key] = {})), root);
}

/** The table of the CRI plugin, whose name changed with each version of the file's format. */
function criOf(config: TomlTable): TomlTable {
  const version = Number(config.version ?? 1);
  const name = version >= 3 ? "io.containerd.cri.v1.runtime" : version === 2 ? "io.containerd.grpc.v1.cri" : "cri";
  return tableAt(config, "plugins", name);
}

/** containerd's config.toml with CRI switched on and the CNI directories set. One that has them is returned as it is. */
export function withContainerdCni(text: string, networkDirectory: string): string {
  const config = read(text);
  const before = render(config);

  // Docker's package of containerd ships with CRI off.
  const disabled = disabledIn(config);
  const others = disabled.filter((name) => !isCri(name));
  if (others.length < disabled.length) config.disabled_plugins = others;
  if (others.length === 0 && !config.plugins) config.version ??= 2n;

  const cni = tableAt(criOf(config), "cni");
  cni.conf_dir = networkDirectory;
  if (!Array.isArray(cni.bin_dirs)) cni.bin_dir = CNI_PLUGIN_DIRECTORY;
  else if (!cni.bin_dirs.includes(CNI_PLUGIN_DIRECTORY)) cni.bin_dirs.unshift(CNI_PLUGIN_DIRECTORY);
  return render(config) === before ? text : NOTICE + render(config);
}

/** Takes that edit out of a file that its owner has changed since. One that they have broken is theirs to fix. */
export function withoutContainerdCni(text: string, originalText: string): string {
  try {
    const [config, original] = [read(text), read(originalText)];
    const [cni, originalCni] = [tableAt(criOf(config), "cni"), tableAt(criOf(original), "cni")];
    for (const key of ["conf_dir", "bin_dir", "bin_dirs"]) {
      if (originalCni[key] === undefined) delete cni[key];
      else cni[key] = originalCni[key];
    }
    if (disabledIn(original).some(isCri) && !disabledIn(config).some(isCri)) {
      config.disabled_plugins = [
        ...disabledIn(config),
        Number(config.version) > 1 ? "io.containerd.grpc.v1.cri" : "cri",
      ];
    }
    // Where only our own keys were touched, the owner gets their comments and layout back too.
    return isDeepStrictEqual(config, original) ? originalText : render(config);
  } catch (error) {
    if (error instanceof TomlError) return text;
    throw error;
  }
}

/** Reads `containerd config dump`. */
export function containerdCgroupDriver(dump: string): "systemd" | "cgroupfs" {
  const containerd = tableAt(criOf(read(dump)), "containerd");
  const name = typeof containerd.default_runtime_name === "string" ? containerd.default_runtime_name : "runc";
  return tableAt(containerd, "runtimes", name, "options").SystemdCgroup === true ? "systemd" : "cgroupfs";
}

export function crioDropIn(networkDirectory: string): string {
  const network = { network_dir: networkDirectory, plugin_dirs: [CNI_PLUGIN_DIRECTORY] };
  return `# Written by k3s-pulumi.\n${stringify({ crio: { network } })}`;
}
