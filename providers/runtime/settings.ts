// The text that points an external runtime at the CNI directories, and what its own says about cgroups.
import type { TomlTable } from "smol-toml";
import { parse, stringify } from "smol-toml";
import { isMap } from "../../config/values";

export const CNI_PLUGIN_DIRECTORY = "/opt/cni/bin";
export const CNI_CONFIG_DIRECTORY = "/etc/cni/net.d";

const NOTICE =
  "# k3s-pulumi has set the CNI directories. `pulumi destroy` puts the original back, with its comments.\n";

/** Whole numbers and fractions stay what they were, because containerd tells them apart. */
const read = (text: string): TomlTable => parse(text, { integersAsBigInt: true });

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
  const render = (): string => stringify(config, { numbersAsFloat: true });
  const before = render();

  // Docker's package of containerd ships with CRI off.
  const disabled = [config.disabled_plugins ?? []].flat();
  const others = disabled.filter((name) => typeof name !== "string" || !/(^|\.)cri(\.|$)/.test(name));
  if (others.length < disabled.length) config.disabled_plugins = others;
  if (others.length === 0 && !config.plugins) config.version ??= 2n;

  const cni = tableAt(criOf(config), "cni");
  cni.conf_dir = networkDirectory;
  if (!Array.isArray(cni.bin_dirs)) cni.bin_dir = CNI_PLUGIN_DIRECTORY;
  else if (!cni.bin_dirs.includes(CNI_PLUGIN_DIRECTORY)) cni.bin_dirs.unshift(CNI_PLUGIN_DIRECTORY);
  return render() === before ? text : NOTICE + render();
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
