// Giving a node that did not come back its previous binary and settings.
import { isDeepStrictEqual } from "node:util";
import { Failure, messageOf, progress } from "../../common/report";
import { stagedPath, STAGING_DIRECTORY } from "../../host/artifacts/stage";
import { pathsOf } from "../../host/k3s/paths";
import type { InstallInputs, InstallState } from "../../host/k3s/settings";
import { etcdStepBetween } from "../../host/k3s/upgrade-path";
import { sh } from "../../ssh/shell";
import { findApi } from "../rollout/servers";
import { Installation } from "./installation";
import type { NodeChange } from "./observe";
import { stageRelease } from "./staging";

/** So that going back needs no download. */
export async function keepBinary({ machine, release }: Installation, previous?: InstallState): Promise<void> {
  const old = previous?.release?.binary.sha256;
  if (!old || old === release.binary.sha256) return;
  const [binary, kept] = [pathsOf(machine.facts).binary, stagedPath(old)];
  const keep = sh`mkdir -p ${STAGING_DIRECTORY}
if [ -f ${binary} ] && [ ! -f ${kept} ]; then cp ${binary} ${kept}.partial; mv ${kept}.partial ${kept}; fi`;
  await machine.run("keeping the old binary", keep);
}

/** Whether this server's restart completed etcd's move to a new minor, after which the old one cannot run. */
async function etcdHasMovedOn(
  { installation: { inputs, claim }, peers }: NodeChange,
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
  change: NodeChange,
  error: unknown,
  snapshot: string | undefined,
  start: (before: Installation) => Promise<void>,
): Promise<Error> {
  const {
    installation: { machine, inputs, release, dataDir },
    previous,
  } = change;
  const failure = (...more: string[]): Failure => new Failure([messageOf(error), ...more].join("\n"));
  if (!previous?.release || !machine.connection.isOpen || previous.datastore !== inputs.datastore) return failure();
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
    await stageRelease(machine, change.source, previous.version, { binary }, dataDir);
    await start(await Installation.of(machine, before, { ...release, binary }));
    return failure(
      `${machine.name} was rolled back and runs as before, on ${previous.version}. No other node was restarted after it.`,
    );
  } catch (second) {
    return failure(
      `Rolling back failed too: ${messageOf(second)}`,
      "After you have fixed the cause, run `pulumi up --refresh`.",
    );
  }
}
