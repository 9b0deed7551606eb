// Gets a release onto every node that will change to it, before the first of them restarts.
import * as z from "zod";
import { allReported } from "../common/report";
import { resolveRelease, source } from "../host/artifacts/release";
import { claimMemo } from "../host/claim/claim";
import { ledgerOf } from "../ledger/ledger";
import { stageRelease } from "../procedures/node/staging";
import type { WithContext } from "../pulumi/context";
import { defineProvider } from "../pulumi/provider";
import { connect } from "../ssh/pool";
import { target } from "../ssh/target";

const inputs = z.object({
  versions: z.record(z.string(), z.string()),
  airgapImages: z.boolean(),
});

const context = z.object({ nodes: z.array(target), source, dataDir: z.string() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type StagingArgs = WithContext<Inputs, Context>;

export const stagingProvider = defineProvider<Inputs, object, Context>({
  inputs,
  context,
  async apply({ versions, airgapImages }, { nodes, source, dataDir }, previous) {
    const changing = nodes.filter(
      ({ name }) => previous?.versions[name] !== versions[name] || previous?.airgapImages !== airgapImages,
    );
    await allReported(
      changing.map(async (node) => {
        const [machine, version = ""] = [await connect(node), versions[node.name]];
        // A machine that was wiped is no longer ours, and nothing would remove the files from it.
        if (!claimMemo.read(await ledgerOf(machine))) return;
        const release = await resolveRelease(source, version, machine.facts.architecture, airgapImages);
        await stageRelease(machine, source, version, release, dataDir);
      }),
    );
    return {};
  },
});
