// Getting a release onto a node, before anything restarts.
import { allReported, Failure } from "../../common/report";
import type { Release, Source } from "../../host/artifacts/release";
import { locate } from "../../host/artifacts/release";
import type { Delivery } from "../../host/artifacts/stage";
import { stage, stagedPath } from "../../host/artifacts/stage";
import { imagesPath, pathsOf } from "../../host/k3s/paths";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

/** A folder without version names holds whichever release was put there. Where /var is noexec, this tells nothing. */
async function requireVersion(machine: Machine, staged: string, version: string, location: string): Promise<void> {
  const { stdout } = await machine.attempt("trying the binary", sh`${staged} --version`);
  const reported = /version (v\S+)/.exec(stdout)?.[1] ?? version;
  if (reported === version) return;
  await machine.run("tidying", sh`rm -f ${staged}`);
  throw new Failure(`${location} is k3s ${reported}, not ${version}. Check k3s:artifacts.`);
}

export async function stageRelease(
  machine: Machine,
  from: Source,
  version: string,
  { binary, images }: Release,
  dataDir: string,
): Promise<void> {
  const delivery = (asset: Release["binary"], destination: string): Delivery => ({
    ...asset,
    destination,
    location: locate(from, version, asset.name),
    fetchOnNode: from.fetchOnNodes,
  });
  const program = delivery(binary, pathsOf(machine.facts).binary);
  const inspect = (): Promise<void> => requireVersion(machine, stagedPath(binary.sha256), version, program.location);
  await allReported([
    stage(machine, { ...program, inspect }),
    ...(images ? [stage(machine, delivery(images, imagesPath(dataDir, images.name)))] : []),
  ]);
}
