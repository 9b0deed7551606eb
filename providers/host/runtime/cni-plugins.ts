// The standard CNI plugins on one node.
import * as z from "zod";
import { parentsOf } from "../../ledger/directory";
import { copiedFile } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import { item } from "../../ledger/kind";
import { memo } from "../../ledger/memo";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { stagedPath } from "../artifacts/stage";
import { treeKind } from "../teardown/tree";
import { CNI_PLUGIN_DIRECTORY } from "./settings";

export const CNI_PLUGINS = "cni-plugins";

/** Each plugin's hash by its name, so that `refresh` needs no download. */
export const installedMemo = memo(CNI_PLUGINS, z.record(z.string(), z.string()));

export const pluginPath = (name: string): string => `${CNI_PLUGIN_DIRECTORY}/${name}`;

export function pluginItems(hashes: Record<string, string>, shared: boolean): Item[] {
  return [
    ...(shared ? [...parentsOf(CNI_PLUGIN_DIRECTORY), item(treeKind, CNI_PLUGIN_DIRECTORY, { keep: false })] : []),
    ...Object.entries(hashes).flatMap(([name, sha256]) =>
      copiedFile(pluginPath(name), { copyOf: stagedPath(sha256), sha256 }, { mode: "0755" }),
    ),
    installedMemo.set(hashes),
  ];
}

export async function hasPlugins(machine: Machine): Promise<boolean> {
  return (await machine.run("looking for CNI plugins", sh`ls -A ${CNI_PLUGIN_DIRECTORY} 2>/dev/null || :`)) !== "";
}
