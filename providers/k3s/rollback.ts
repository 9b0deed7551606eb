// Giving a node that did not come back its previous binary and settings.
import { isDeepStrictEqual } from "node:util";
import { stagedPath, STAGING_DIRECTORY } from "../artifacts/stage";
import { findApi } from "../cluster/api";
import { sh } from "../remote/shell";
import { Failure, messageOf, progress } from "../report";
import type { InstallInputs, InstallState } from "./inputs";
import { Installation } from "./installation";
import { BINARY } from "./layout";
import type { Change } from "./restart";
import { stageRelease } from "./staging";
import { etcdStepBetween } from "./upgrade-path";

/** So that going back needs no download. */
export async function keepBinary({ machine, release }: Installation, previous?: InstallState): Promise<void> {
  const old = previous?.release?.binary.sha256;
  if (!old || old === release.binary.sha256) return;
  const kept = stagedPath(old);
  const keep = sh`mkdir -p ${STAGING_DIRECTORY}
if [ -f ${BINARY} ] && [ ! -f ${kept} ]; then cp ${BINARY} ${kept}.partial; mv ${kept}.partial ${kept}; fi`;
  await machine.run("keeping the old binary", keep);
}

/** Whether this server's restart completed etcd's move to a new minor, after which the old one cannot run. */
async function etcdHasMovedOn(
  { installation: { inputs, claim }, peers }: Change,
  previous: InstallState,
): Promise<boolean> {
  if (previous.datastore !== "etcd" || !etcdStepBetween(previous.version, inputs.version)) return false;
  if (peers.servers.length === 1) return true;
  const nodes = await findApi({ ...peers, startTimeout: 30 }, { except: inputs.node.name }).then(
    (api) => api.nodes(),
    () => [],
  );
  const others = nodes.filter(
    ({ metadata }) => "node-role.kubernetes.io/etcd" in metadata.labels && metadata.name !== claim.nodeName,
  );
  return !others.some(({ status }) =>
    etcdStepBetween(status.nodeInfo?.kubeletVersion ?? inputs.version, inputs.version),
  );
}

function settingsOf({ version, config, env, files }: InstallInputs): unknown[] {
  return [version, config, env, files];
}

/** Goes back where that is possible and safe, and gives the error to report either way. */
export async function rollBack(
  change: Change,
  error: unknown,
  snapshot: string | undefined,
  start: (before: Installation) => Promise<void>,
): Promise<Error> {
  const {
    installation: { machine, inputs, release, dataDir },
    previous,
  } = change;
  const failure = (...more: string[]): Failure => new Failure([messageOf(error), ...more].join("\n"));
  if (!previous?.release || !machine.session.shell.isOpen || previous.datastore !== inputs.datastore) return failure();
  if (isDeepStrictEqual(settingsOf(previous), settingsOf(inputs))) return failure();
  if (await etcdHasMovedOn(change, previous)) {
    const name = snapshot ?? "before-upgrade-…";
    return failure(
      "It was not rolled back, because etcd has moved on a minor release.",
      `To go back, run \`k3s-pulumi snapshot --existing ${name}\` and then \`k3s-pulumi restore\`.`,
    );
  }
  progress(machine.name, `rolling back to its previous settings on k3s ${previous.version}`);
  // A rotated token stays rotated, and the old images are imported already.
  const before = { ...previous, node: inputs.node, token: inputs.token, teardown: inputs.teardown };
  const { binary } = previous.release;
  try {
    await stageRelease(machine, inputs.__source ?? {}, previous.version, { binary }, dataDir);
    await start(await Installation.of(machine, before, { ...release, binary }));
    return failure(
      `${machine.name} was rolled back and runs as before, on ${previous.version}. No other node was restarted after it.`,
    );
  } catch (second) {
    return failure(
      `Rolling back failed too: ${messageOf(second)}`,
      "After mending the cause, run `pulumi up --refresh`.",
    );
  }
}
