// Everything that the checks look at, read by one script that changes nothing.
import { isWritable } from "../../ssh/facts";
import type { Facts } from "../../ssh/facts";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { parseAddresses } from "../claim/claim";
import { pathsOf } from "../k3s/paths";
import { mountHolding, parseMountTable } from "../os/mounts";
import { isRuntimeInstalled } from "../runtime/installed";
import type { PreflightInputs } from "./inputs";
import { missingPrograms } from "./programs";

export interface Survey {
  /** How far the machine's clock is ahead of the user's, at least; negative when it is behind. */
  clockSkewSeconds: number;
  memoryBytes?: number;
  /** What holds the data directory, or will. */
  dataFilesystem?: { type: string; freeBytes: number; options: string[] };
  zfsVersion?: string;
  readOnly: string[];
  /** Only where /usr is read-only. */
  image?: { missingPackages: string[]; lacksSelinuxPolicy: boolean; installer?: string };
  missingPrograms: string[];
  /** Absent while none are mounted, on a machine whose OpenRC will mount them for k3s. */
  cgroupVersion?: 1 | 2;
  controllers: string[];
  isRaspberryPi: boolean;
  /** As `6443/tcp`. */
  listening: string[];
  /** Absent on a machine without `ip`. */
  addresses?: string[];
  /** Units and processes of any k3s, and of any other Kubernetes. */
  k3s: string[];
  kubelet: string[];
  leftovers: string[];
  cniDirectoriesOfOthers: string[];
  hasWireguard: boolean;
  hasRuntime: boolean;
}

const MARK = "@@ ";
const section = (name: string, script: Script): Script => lines(sh`echo ${MARK + name}`, script);

const existing = (paths: Script): Script => sh`for path in ${paths}; do [ -e "$path" ] && echo "$path"; done`;

const UNITS = existing(sh`/etc/systemd/system/k3s.service /etc/systemd/system/k3s-agent.service \
  /usr/lib/systemd/system/k3s*.service /etc/systemd/system/*.wants/k3s.service \
  /etc/systemd/system/*.wants/kubelet.service /etc/systemd/system/*.wants/rke2-*.service \
  /etc/systemd/system/*.wants/k0s*.service /etc/init.d/k3s /etc/init.d/k3s-agent \
  /etc/runlevels/*/kubelet /etc/runlevels/*/k0s*`);

// Those in another network namespace belong to a guest of this machine.
const PROCESSES = sh`for file in $(grep -lsxE 'k3s|k3s-server|k3s-agent|kubelet|kubelite' /proc/[0-9]*/comm); do
  [ "\${file%comm}ns/net" -ef /proc/self/ns/net ] && read -r name <"$file" && echo "a running $name"
done`;

function imageScript(packages: string[]): Script {
  return sh`${isWritable("/usr")} || {
  echo read-only
  for name in rpm-ostree transactional-update; do command -v $name >/dev/null && echo "installer $name"; done
  for name in ${packages}; do
    rpm -q --quiet --whatprovides "$name" || dpkg -s "$name" >/dev/null || echo "package $name"
  done
  grep -qsx 1 /sys/fs/selinux/enforce && ! rpm -q --quiet k3s-selinux && echo selinux
}`;
}

export function surveyScript({ dataDir, cni, wireguard, programs, packages }: PreflightInputs, facts: Facts): Script {
  const paths = pathsOf(facts);
  return lines(
    sh`set +e`,
    section("clock", sh`date +%s`),
    section("memory", sh`read -r line </proc/meminfo; echo "$line"`),
    section(
      "filesystem",
      sh`path=${`${dataDir}/agent/containerd`}; until [ -e "$path/" ]; do path=\${path%/*}; done
cd -P "$path/" && stat -f -c '%a %S' . && echo "$PWD"`,
    ),
    section("mounts", sh`cat /proc/self/mountinfo`),
    section("programs", missingPrograms(facts, programs)),
    section("image", imageScript(packages)),
    section("zfs", sh`read -r line </sys/module/zfs/version && echo "$line"`),
    section(
      "readOnly",
      sh`for path in /etc ${paths.prefix} /var/lib; do [ ! -e $path ] || ${isWritable(sh`$path`)} || echo $path; done`,
    ),
    section("cgroup2", sh`read -r line </sys/fs/cgroup/cgroup.controllers && echo "v2 $line"`),
    section("cgroup1", existing(sh`/sys/fs/cgroup/*/tasks`)),
    facts.openrc && section("cgroupService", existing(sh`/etc/init.d/cgroups`)),
    section("model", sh`[ -e /proc/device-tree/model ] && grep -ao 'Raspberry Pi' /proc/device-tree/model`),
    section("sockets", sh`cd /proc/net && grep -sE ':0000 (0A|07) ' tcp tcp6 udp udp6`),
    section("addresses", sh`ip -o address`),
    section("kubernetes", lines(UNITS, PROCESSES)),
    section("leftovers", existing(sh`${paths.binary}  ${dataDir}/server/db ${dataDir}/agent/client-kubelet.crt`)),
    cni === "cilium" && section("cni", sh`stat -L -c '%u %n' /opt/cni/bin /etc/cni/net.d`),
    wireguard &&
      section("wireguard", sh`{ [ -d /sys/module/wireguard ] || modinfo wireguard >/dev/null; } && echo yes`),

    sh`:`,
  );
}

function parseFilesystem([free = "", path]: string[], mountinfo: string[]): Survey["dataFilesystem"] {
  const [blocks, blockBytes] = free.split(" ");
  const mount = path && mountHolding(path, parseMountTable(mountinfo.join("\n")));
  return mount ? { type: mount.type, options: mount.flags, freeBytes: Number(blocks) * Number(blockBytes) } : undefined;
}

function parseImage(found: string[]): Survey["image"] {
  const named = (what: string): string[] => found.flatMap((line) => line.split(`${what} `).slice(1));
  if (!found.includes("read-only")) return undefined;
  return {
    missingPackages: named("package"),
    lacksSelinuxPolicy: found.includes("selinux"),
    installer: named("installer")[0],
  };
}

function parseSocket(line: string): string[] {
  const [, protocol, port = ""] = /^(tcp|udp)6?:\s*\d+: \w+:(\w{4}) /.exec(line) ?? [];
  const isListening = line.includes(protocol === "tcp" ? ":0000 0A " : ":0000 07 ");
  return protocol && isListening ? [`${Number.parseInt(port, 16)}/${protocol}`] : [];
}

/** `asked` and `answered` are the user's clock, in milliseconds, before and after the script ran. */
export function parseSurvey(output: string, asked: number, answered: number): Omit<Survey, "hasRuntime"> {
  const parts = output.split(new RegExp(`^${MARK}`, "m")).map((part) => part.split("\n").filter(Boolean));
  const of = (name: string): string[] => parts.find(([title]) => title === name)?.slice(1) ?? [];
  const clock = Number(of("clock")[0]) * 1000;
  const memory = /^MemTotal:\s*(\d+) kB/.exec(of("memory")[0] ?? "")?.[1];
  const [unified] = of("cgroup2");
  const areCgroupsToCome = of("cgroup1").length === 0 && of("cgroupService").length > 0;
  const addresses = parseAddresses(of("addresses").join("\n")).map(({ address }) => address);
  return {
    clockSkewSeconds: Math.round((clock - Math.min(Math.max(clock, asked), answered)) / 1000) || 0,
    memoryBytes: memory ? Number(memory) * 1024 : undefined,
    dataFilesystem: parseFilesystem(of("filesystem"), of("mounts")),
    zfsVersion: of("zfs")[0],
    readOnly: of("readOnly"),
    image: parseImage(of("image")),
    missingPrograms: of("programs"),
    cgroupVersion: unified ? 2 : areCgroupsToCome ? undefined : 1,
    controllers: unified?.split(" ").slice(1) ?? of("cgroup1").flatMap((path) => path.split("/")[4]?.split(",") ?? []),
    isRaspberryPi: of("model").length > 0,
    listening: of("sockets").flatMap(parseSocket),
    addresses: addresses.length > 0 ? addresses : undefined,
    k3s: of("kubernetes").filter((sign) => sign.includes("k3s")),
    kubelet: of("kubernetes").filter((sign) => !sign.includes("k3s")),
    leftovers: of("leftovers"),
    cniDirectoriesOfOthers: of("cni").flatMap((line) => /^[1-9]\d* (.+)/.exec(line)?.[1] ?? []),
    hasWireguard: of("wireguard").length > 0,
  };
}

export async function survey(machine: Machine, inputs: PreflightInputs): Promise<Survey> {
  const asked = Date.now();
  const [output, hasRuntime] = await Promise.all([
    machine.run("examining the machine", surveyScript(inputs, machine.facts)),
    inputs.runtime ? isRuntimeInstalled(machine, inputs.runtime) : false,
  ]);
  return { ...parseSurvey(output, asked, Date.now()), hasRuntime };
}
