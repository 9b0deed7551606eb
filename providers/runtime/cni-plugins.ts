// The resource that is the standard CNI plugins on one node.
import * as z from "zod";
import { source } from "../artifacts/release";
import { stage, stagedPath } from "../artifacts/stage";
import { treeKind } from "../k3s/teardown/tree";
import { parentsOf } from "../ledger/directory";
import { copiedFile } from "../ledger/file";
import type { Item } from "../ledger/kind";
import { item } from "../ledger/kind";
import { ledgerOf } from "../ledger/ledger";
import { memo } from "../ledger/memo";
import { differences, reconcile, release } from "../ledger/reconcile";
import { nodeProvider, ownerOf } from "../on-node";
import type { Machine } from "../remote/machine";
import { sh } from "../remote/shell";
import { target } from "../remote/target";
import { cniPluginsFor } from "./cni-archive";
import { CNI_PLUGIN_DIRECTORY } from "./settings";

const inputs = z.object({
  node: target,
  version: z.string(),
  /** Whether a CNI adds its own plugins to the directory, and may replace ours with its builds. */
  shared: z.boolean(),
  __source: source.optional(),
  __adopt: z.boolean().optional(),
});

export type CniPluginsInputs = z.output<typeof inputs>;

const SUBJECT = "cni-plugins";

/** Each plugin's hash by its name, so that `refresh` needs no download. */
const installedMemo = memo(SUBJECT, z.record(z.string(), z.string()));

const pathOf = (name: string): string => `${CNI_PLUGIN_DIRECTORY}/${name}`;

function itemsOf(hashes: Record<string, string>, shared: boolean): Item[] {
  return [
    ...(shared ? [...parentsOf(CNI_PLUGIN_DIRECTORY), item(treeKind, CNI_PLUGIN_DIRECTORY, { keep: false })] : []),
    ...Object.entries(hashes).flatMap(([name, sha256]) =>
      copiedFile(pathOf(name), { copyOf: stagedPath(sha256), sha256 }, { mode: "0755" }),
    ),
    installedMemo.set(hashes),
  ];
}

async function drift(machine: Machine, { node, shared }: CniPluginsInputs): Promise<string[]> {
  const hashes = installedMemo.read(await ledgerOf(machine));
  if (!hashes) return ["the CNI plugins are not installed"];
  const found = await differences(machine, ownerOf(node, SUBJECT), itemsOf(hashes, shared));
  return shared ? found.filter((difference) => !difference.endsWith(" differs")) : found;
}

async function hasPlugins(machine: Machine): Promise<boolean> {
  return (await machine.run("looking for CNI plugins", sh`ls -A ${CNI_PLUGIN_DIRECTORY} 2>/dev/null || :`)) !== "";
}

export const cniPluginsProvider = nodeProvider<CniPluginsInputs>({
  inputs,

  async apply(machine, given, previous) {
    const { node, version, shared, __source = {}, __adopt } = given;
    if (previous?.version === version && previous.shared === shared && (await drift(machine, given)).length === 0)
      return {};

    // The CNI of an adopted node works with the plugins that it has.
    const noneAreOurs = Object.keys(installedMemo.read(await ledgerOf(machine)) ?? {}).length === 0;
    const leftAlone = __adopt && shared && noneAreOurs && (await hasPlugins(machine));
    const plugins = leftAlone ? [] : await cniPluginsFor(__source, version, machine.facts.architecture);
    await Promise.all(plugins.map((plugin) => stage(machine, { ...plugin, destination: pathOf(plugin.name) })));
    const hashes = Object.fromEntries(plugins.map(({ name, sha256 }) => [name, sha256]));
    await reconcile(machine, ownerOf(node, SUBJECT), itemsOf(hashes, shared));
    await machine.run("tidying", sh`rm -f ${Object.values(hashes).map(stagedPath)}`);
    return {};
  },

  inspect: drift,
  remove: (machine, { node }) => release(machine, ownerOf(node, SUBJECT)),
});
