// The resource that is the standard CNI plugins on one node.
import * as z from "zod";
import { source } from "../host/artifacts/release";
import { stage, stagedPath } from "../host/artifacts/stage";
import { differences, reconcile } from "../host/changes";
import { cniPluginsFor } from "../host/runtime/cni-archive";
import { CNI_PLUGINS, hasPlugins, installedMemo, pluginItems, pluginPath } from "../host/runtime/cni-plugins";
import { ledgerOf } from "../ledger/ledger";
import { ownerOf } from "../ledger/subject";
import type { WithContext } from "../pulumi/context";
import { nodeProvider } from "../pulumi/node-provider";
import type { Machine } from "../ssh/machine";
import { sh } from "../ssh/shell";
import { target } from "../ssh/target";

const inputs = z.object({
  node: target,
  version: z.string(),
  /** Whether a CNI adds its own plugins to the directory, and may replace ours with its builds. */
  shared: z.boolean(),
});

const context = z.object({ source: source, adopt: z.boolean() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type CniPluginsArgs = WithContext<Inputs, Context>;

async function drift(machine: Machine, { node, shared }: Inputs): Promise<string[]> {
  const hashes = installedMemo.read(await ledgerOf(machine));
  if (!hashes) return ["the CNI plugins are not installed"];
  const found = await differences(machine, ownerOf(node, CNI_PLUGINS), pluginItems(hashes, shared));
  return shared ? found.filter((difference) => !difference.endsWith(" differs")) : found;
}

export const cniPluginsProvider = nodeProvider<Inputs, object, Context>({
  inputs,
  context,
  owns: [CNI_PLUGINS],
  keptUntilApplied: ["version", "shared"],

  async apply(machine, given, { source, adopt }, previous) {
    const { node, version, shared } = given;
    if (previous?.version === version && previous.shared === shared && (await drift(machine, given)).length === 0)
      return {};

    // The CNI of an adopted node works with the plugins that it has.
    const noneAreOurs = Object.keys(installedMemo.read(await ledgerOf(machine)) ?? {}).length === 0;
    const leftAlone = adopt && shared && noneAreOurs && (await hasPlugins(machine));
    const plugins = leftAlone ? [] : await cniPluginsFor(source, version, machine.facts.architecture);
    await Promise.all(plugins.map((plugin) => stage(machine, { ...plugin, destination: pluginPath(plugin.name) })));
    const hashes = Object.fromEntries(plugins.map(({ name, sha256 }) => [name, sha256]));
    await reconcile(machine, ownerOf(node, CNI_PLUGINS), pluginItems(hashes, shared));
    await machine.run("tidying", sh`rm -f ${Object.values(hashes).map(stagedPath)}`);
    return {};
  },

  inspect: drift,
});
