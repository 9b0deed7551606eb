// Getting a release onto a node, before anything restarts.
import { allReported, Failure } from "../../common/report";
import type { Release, Source } from "../../host/artifacts/release";
import { locate } from "../../host/artifacts/release";
import { stage, stagedPath } from "../../host/artifacts/stage";
import { imagesPath, pathsOf } from "../../host/k3s/paths";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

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
    send(binary, pathsOf(machine.facts).binary),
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
