// The servers as a restore finds them. Their data is set aside, and put back if the snapshot does not come up.
import { isWithin } from "../../../config/sections/mounts";
import { allReported, Failure, messageOf, progress } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { undoChanges } from "../../host/changes";
import { serviceOf } from "../../host/k3s/paths";
import type { Join, K3sState, RunningFiles } from "../../host/k3s/state";
import { installOwner, joinMemo, k3sStateOf, startedMemo } from "../../host/k3s/state";
import { mountPoints } from "../../host/os/mounts";
import { realPath, removeTrees } from "../../host/os/portable";
import { servicesOf } from "../../host/os/services";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { connect } from "../../ssh/pool";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import type { Target } from "../../ssh/target";
import { writeJoin } from "../join-file";
import type { Installation } from "../node/installation";
import { keepRunningFiles } from "../node/running-files";
import { dropTokenOverride, overrideToken, tokenOverride } from "../node/token";
import type { Peers } from "../peers";
import { reachServer } from "../rollout/servers";

/** What makes a server a member of one cluster, below `<data directory>/server`. */
const DATA = ["db", "tls", "cred", "token"];

interface Server extends K3sState {
  node: Target;
  wasServing: boolean;
}

/** What the restore rewrites on the server that loads the snapshot. Absent if k3s has never run there. */
interface Settings {
  files: RunningFiles;
  join: Join;
  rotatedToken?: string;
}

const stop = ({ facts }: Machine): Script => servicesOf(facts).stop(serviceOf("server"));

/** A mount there would move aside with its folder, and come back over the restored data at k3s's next start. */
async function refuseMounts(machine: Machine, dataDir: string): Promise<void> {
  const [folder, mounts] = await Promise.all([
    machine.run("resolving the data directory", realPath(`${dataDir}/server`)),
    mountPoints(machine),
  ]);
  const mounted = mounts.find((path) => DATA.some((name) => isWithin(path, `${folder.trim()}/${name}`)));
  if (!mounted) return;
  throw new Failure(
    `${machine.name}: ${mounted} is a mount, so the old data cannot be set aside. Nothing was restored. ` +
      `Mount that storage at ${dataDir}/server or above, or restore onto a blank machine without it.`,
  );
}

async function observe(node: Target, dataDir: string): Promise<Server> {
  const machine = await connect(node);
  await refuseMounts(machine, dataDir);
  const state = await k3sStateOf(machine, "server", dataDir);
  const api = state.unit.running ? await reachServer(node) : undefined;
  return { ...state, node, wasServing: api !== undefined && !(await api.obstacle()) };
}

async function keepSettings({ machine, inputs, release }: Installation): Promise<Settings | undefined> {
  const ledger = await ledgerOf(machine);
  const started = startedMemo.read(ledger);
  if (!started) return undefined;
  return {
    files: await keepRunningFiles(machine, inputs, release, started.stamp),
    join: joinMemo.read(ledger) ?? {},
    rotatedToken: await tokenOverride(machine),
  };
}

export class BeforeRestore {
  readonly #aside = `before-restore-${Math.round(Date.now() / 1000)}`;
  /** From then on, any data in the usual place on the first server is the snapshot's. */
  #isAllAside = false;

  private constructor(
    private readonly first: Installation,
    private readonly servers: Server[],
    private readonly peers: Peers,
    private readonly settings?: Settings,
  ) {}

  static async of(first: Installation, servers: Target[], peers: Peers): Promise<BeforeRestore> {
    const found = await allReported(servers.map((server) => observe(server, first.dataDir)));
    return new BeforeRestore(first, found, peers, await keepSettings(first));
  }

  get #folder(): string {
    return `${this.first.dataDir}/server`;
  }

  /** Nothing is deleted: the old data, with its local snapshots, stays beside the new. */
  async setAside(): Promise<void> {
    const move = async ({ node }: Server): Promise<void> => {
      const machine = await connect(node);
      const script = sh`${stop(machine)}
cd ${this.#folder} 2>/dev/null || exit 0
for name in ${DATA}; do [ ! -e $name ] || { mkdir -p -m 700 ${this.#aside}; mv $name ${this.#aside}; echo moved; }; done`;
      const moved = await machine.run("setting the old data aside", script, 300);
      if (moved) progress(node.name, `stopped k3s; its data is now in ${this.#folder}/${this.#aside}`);
    };
    await allReported(this.servers.map(move));
    this.#isAllAside = true;
  }

  /** Never fails. Gives what to tell the user. */
  async putBack(): Promise<string> {
    const byHand =
      `The servers' old data is in ${this.#folder}/${this.#aside}. Run the restore again; ` +
      "or, on each server, stop k3s, move that folder's contents up in place of what is there, and run `pulumi up --refresh`.";
    // k3s may still be loading the snapshot, and would write into the old data.
    if (this.#isAllAside && !this.first.machine.connection.isOpen) return byHand;
    try {
      await allReported(this.servers.map((server) => this.#putServerBack(server)));
    } catch (error) {
      return `Putting the old data back failed too: ${messageOf(error)}\n${byHand}`;
    }
    if (!this.servers.some(({ data }) => data)) return "Nothing was restored, and the servers have no data, as before.";
    const trouble = await this.#awaitServers().then(() => "", messageOf);
    return `Nothing was restored. The servers have their old data and settings again. ${trouble}`.trim();
  }

  async #putServerBack({ node, unit, data }: Server): Promise<void> {
    const machine = await connect(node);
    const wasRewritten = this.#isAllAside && node.name === this.first.inputs.node.name;
    const script = lines(
      wasRewritten && stop(machine),
      sh`cd ${this.#folder} 2>/dev/null || exit 0`,
      wasRewritten && removeTrees(DATA),
      sh`[ -d ${this.#aside} ] || exit 0
for name in ${DATA}; do [ ! -e ${this.#aside}/$name ] || mv -T ${this.#aside}/$name $name; done
rmdir ${this.#aside}`,
    );
    await machine.run("putting the old data back", script, 300);
    if (wasRewritten) await this.#putSettingsBack(data !== undefined);
    if (unit.active) await machine.run("starting k3s", servicesOf(machine.facts).start(serviceOf("server")));
  }

  async #putSettingsBack(hadData: boolean): Promise<void> {
    const { first, settings } = this;
    const { machine, inputs } = first;
    if (!settings) {
      // Left installed, it would start an empty cluster at the next boot.
      if (!hadData) await undoChanges(machine, installOwner(inputs.node));
      return;
    }
    await first.writeBack(settings.files);
    await writeJoin(machine, inputs.node, settings.join);
    if (settings.rotatedToken) await overrideToken(machine, inputs.node, settings.rotatedToken);
    else await dropTokenOverride(machine, inputs.node);
    await first.markStarted(settings.files.stamp);
  }

  async #awaitServers(): Promise<void> {
    const serve = ({ node }: Server): Promise<void> =>
      waitUntil({ node: node.name, what: "its API on the old data", seconds: this.peers.startTimeout }, async () => {
        const api = await reachServer(node);
        return api ? api.obstacle() : "it does not answer";
      });
    await allReported(this.servers.filter(({ wasServing }) => wasServing).map(serve));
  }
}
