// What the host's own container runtime needs for k3s.
import * as z from "zod";
import { CGROUP_DRIVERS, EXTERNAL_RUNTIMES } from "../../../config/sections/container-runtime";
import { Failure, indent, note } from "../../common/report";
import { waitUntil } from "../../common/wait";
import { directory, parentsOf } from "../../ledger/directory";
import { file, symlink } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import { item } from "../../ledger/kind";
import { ledgerOf } from "../../ledger/ledger";
import type { Subject } from "../../ledger/subject";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import { target } from "../../ssh/target";
import { servicesOf, serviceStatus, unit } from "../os/services";
import { treeKind } from "../teardown/tree";
import { containerdConfigKind } from "./containerd-config";
import { podsKind } from "./pods";
import { CNI_CONFIG_DIRECTORY, CNI_PLUGIN_DIRECTORY, containerdCgroupDriver, crioDropIn } from "./settings";

const cgroupDriver = z.enum(CGROUP_DRIVERS);

export const runtimeInputs = z.object({
  node: target,
  type: z.enum(EXTERNAL_RUNTIMES),
  socket: z.string(),
  program: z.string().optional(),
  service: z.string().optional(),
  cgroupDriver: cgroupDriver.optional(),
  /** With k3s's own flannel, which keeps its plugin and its network in the data directory. */
  flannel: z.object({ dataDir: z.string(), keepData: z.boolean() }).optional(),
});

export type RuntimeInputs = z.output<typeof runtimeInputs>;

const CONTAINERD_CONFIG = "/etc/containerd/config.toml";
const CRIO_DROP_IN = "/etc/crio/crio.conf.d/90-k3s-pulumi.conf";
export const EMBEDDED_SOCKET = "/run/k3s/containerd/containerd.sock";
const START_SECONDS = 60;

export const holds = async (machine: Machine, test: Script): Promise<boolean> =>
  (await machine.attempt("looking at the container runtime", test)).status === 0;

async function containerdItems(machine: Machine, networks: string, service: string): Promise<Item[]> {
  const { status, stderr } = await machine.attempt(
    "reading containerd's settings",
    sh`containerd config dump >/dev/null`,
  );
  if (status !== 0)
    throw new Failure(`${machine.name}: fix ${CONTAINERD_CONFIG}, which containerd refuses:\n${indent(stderr)}`);
  return [...parentsOf(CONTAINERD_CONFIG), item(containerdConfigKind, CONTAINERD_CONFIG, { networks, service })];
}

async function flannelItems(machine: Machine, flannel: NonNullable<RuntimeInputs["flannel"]>): Promise<Item[]> {
  const { dataDir, keepData } = flannel;
  const [ledger, isInUse] = await Promise.all([ledgerOf(machine), holds(machine, sh`[ -d ${dataDir}/agent ]`)]);
  // The runtime makes flannel's folder before k3s first starts, so what was in the data directory is recorded here.
  // One that is in use already, as on an adopted node, is for the install to record.
  const isRecorded = !isInUse || ledger.saved(treeKind).has(dataDir);
  return [
    ...parentsOf(dataDir),
    ...(isRecorded ? [item(treeKind, dataDir, { keep: keepData })] : []),
    ...directory(`${dataDir}/agent`, "700"),
    ...symlink(`${CNI_PLUGIN_DIRECTORY}/flannel`, `${dataDir}/data/cni/flannel`),
  ];
}

export const runtimeSettings: Subject<RuntimeInputs> = {
  name: "runtime-settings",
  async wanted(machine, { type, service, flannel }) {
    const unmasked = service ? [unit(service, { masked: false })] : [];
    if (type === "docker") {
      // k3s tells its own cri-dockerd about the CNI directories. Docker's service cannot start without its socket.
      const { masked } = await serviceStatus(machine, "docker.socket");
      return [unit("docker.socket", masked ? { masked: false } : {}), ...unmasked];
    }
    const networks = flannel ? `${flannel.dataDir}/agent/etc/cni/net.d` : CNI_CONFIG_DIRECTORY;
    const common = [...unmasked, ...(flannel ? await flannelItems(machine, flannel) : directory(networks))];
    const reload = servicesOf(machine.facts).commands.restartIfActive(service ?? "");
    if (type === "containerd") return [...common, ...(await containerdItems(machine, networks, service ?? ""))];
    if (type === "crio") return [...common, ...file(CRIO_DROP_IN, crioDropIn(networks), { reload })];
    note(machine.name, `the runtime must look for CNI plugins in ${CNI_PLUGIN_DIRECTORY} and networks in ${networks}`);
    return common;
  },
};

export const runtimeService: Subject<RuntimeInputs> = {
  name: "runtime",
  wanted: async (machine, { type, socket, service }) => [
    // Listed, so that undo also stops the socket that would start Docker again.
    ...(service === "docker.service" && (await serviceStatus(machine, "docker.socket")).exists
      ? [unit("docker.socket", { active: true })]
      : []),
    ...(service ? [unit(service, { enabled: true, active: true })] : []),
    item(podsKind, socket, { type, socket, service }),
  ],
};

export async function driverOf(
  machine: Machine,
  { type, socket, cgroupDriver: given }: RuntimeInputs,
): Promise<string> {
  if (given) return given;
  if (type === "crio") return "systemd";
  if (type === "cri") return "";
  if (type === "containerd") {
    return containerdCgroupDriver(await machine.run("reading containerd's settings", sh`containerd config dump`));
  }
  const ask = sh`docker -H ${`unix://${socket}`} info --format '{{.CgroupDriver}}'`;
  const answer = (await machine.run("asking Docker for its cgroup driver", ask)).trim();
  if (cgroupDriver.safeParse(answer).success) return answer;
  throw new Failure(`${machine.name}: Docker's cgroup driver is "${answer}", and a kubelet needs systemd or cgroupfs.`);
}

/** k3s would wait for the socket for ever. */
export function awaitSocket(machine: Machine, { type, socket }: RuntimeInputs): Promise<void> {
  const explain = (): string => "Check that k3s:runtime names the socket that the runtime listens on.";
  return waitUntil({ node: machine.name, what: type, seconds: START_SECONDS, explain }, async () =>
    (await holds(machine, sh`[ -S ${socket} ]`)) ? undefined : `${socket} is not a socket`,
  );
}
