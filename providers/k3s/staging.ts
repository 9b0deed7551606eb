// Gets a release onto every node that will change to it, before the first of them restarts.
import * as z from "zod";
import { DEFAULT_DATA_DIRECTORY } from "../../config/k3s-conventions";
import type { Release, Source } from "../artifacts/release";
import { locate, resolveRelease, source } from "../artifacts/release";
import { stage, stagedPath } from "../artifacts/stage";
import { defineProvider } from "../lifecycle";
import type { Machine } from "../remote/machine";
import { connect } from "../remote/pool";
import { sh } from "../remote/shell";
import { target } from "../remote/target";
import { allReported, Failure } from "../report";
import { BINARY, imagesPath } from "./layout";

export async function stageRelease(
  machine: Machine,
  from: Source,
  version: string,
  { binary, images }: Release,
  dataDir: string,
): Promise<void> {
  const send = (asset: Release["binary"], destination: string): Promise<boolean> =>
    stage(machine, {
      ...asset,
      destination,
      location: locate(from, version, asset.name),
      fetchOnNode: from.fetchOnNodes,
    });
  const [sent] = await allReported([
    send(binary, BINARY),
    ...(images ? [send(images, imagesPath(dataDir, images.name))] : []),
  ]);
  if (!sent) return;
  // A folder without version names holds whichever release was put there. Where /var is noexec, this tells nothing.
  const staged = stagedPath(binary.sha256);
  const { stdout } = await machine.attempt("trying the binary", sh`${staged} --version`);
  const reported = /version (v\S+)/.exec(stdout)?.[1] ?? version;
  if (reported === version) return;
  await machine.run("tidying", sh`rm -f ${staged}`);
  throw new Failure(`${locate(from, version, binary.name)} is k3s ${reported}, not ${version}. Check k3s:artifacts.`);
}

const inputs = z.object({
  versions: z.record(z.string(), z.string()),
  airgapImages: z.boolean(),
  __nodes: z.array(target).default([]),
  __source: source.default({}),
  __dataDir: z.string().default(DEFAULT_DATA_DIRECTORY),
});

export type StagingInputs = z.output<typeof inputs>;

export const stagingProvider = defineProvider<StagingInputs>({
  inputs,
  async apply({ versions, airgapImages, __nodes, __source, __dataDir }, previous) {
    const changing = __nodes.filter(
      ({ name }) => previous?.versions[name] !== versions[name] || previous?.airgapImages !== airgapImages,
    );
    await allReported(
      changing.map(async (node) => {
        const [machine, version = ""] = [await connect(node), versions[node.name]];
        const release = await resolveRelease(__source, version, machine.facts.architecture, airgapImages);
        await stageRelease(machine, __source, version, release, __dataDir);
      }),
    );
    return {};
  },
});
