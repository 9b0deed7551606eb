// What a lost stack file asked of one of our nodes, as far as its ledger tells. `up` would undo whatever is left out.
import { FLOORS, FORWARDING, KUBELET_SYSCTLS } from "../../../config/sysctls";
import { readFiles } from "../../host/adoption/foreign";
import { CONFIG_FILE, pathsOf, serviceOf } from "../../host/k3s/paths";
import { LAUNCHER } from "../../host/os/openrc";
import { servicesOf } from "../../host/os/services";
import { KUBELET_PACKAGES } from "../../host/prep/distributions";
import { packagesKind } from "../../host/prep/packages/installed";
import { exactSysctlKind, floorSysctlKind } from "../../host/prep/sysctls/live";
import { sysctlFiles } from "../../host/prep/sysctls/plan";
import { SYSTEM_SUBJECTS } from "../../host/prep/system";
import { backendKind } from "../../host/prep/system/iptables";
import { treeKind } from "../../host/teardown/tree";
import type { Entry, Ledger } from "../../ledger/ledger";
import { ledgerOf } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";

export interface OwnFile {
  path: string;
  /** Absent when it is not text. */
  content?: string;
  mode: string;
}

export interface OwnPreparation {
  /** Those of `prep.files`, and those that features such as `audit` put beside k3s. */
  files: OwnFile[];
  packages: string[];
  modules: string[];
  services: string[];
  sysctl: Record<string, string>;
  sysctlMin: Record<string, string>;
  iptables?: "legacy" | "nft";
  /** As the ledger names them. */
  firewallRules: string[];
  cni?: "calico" | "cilium";
  hasAirgapImages: boolean;
  keepData: boolean;
  /** The subjects that have changed the machine in ways that are not read back. */
  unread: string[];
}

const MODULES_FILE = "/etc/modules-load.d/k3s-pulumi.conf";
const USUAL_MODULES = ["overlay", "br_netfilter", "nf_conntrack"];

/** Read back here, or following from the machine alone. */
const UNDERSTOOD = new Set([
  ...["repository-files", "user-files", "packages", "modules", "user-services", "firewall", "iptables"],
  ...["network-manager", "selinux", "raspberry-pi", "container-flags"],
]);

/** An owner is `cluster/node/part`. */
const ownedBy = ({ entries }: Ledger, ...parts: string[]): Entry[] =>
  entries.filter(({ owners }) => owners.some((owner) => parts.includes(owner.split("/").slice(2).join("/"))));

const idsOf = (entries: Entry[], kind: string): string[] => entries.flatMap((one) => (one.kind === kind ? one.id : []));

async function readOwnFiles(machine: Machine, paths: string[]): Promise<OwnFile[]> {
  if (paths.length === 0) return [];
  const [listing, texts] = await Promise.all([
    machine.ask("reading files' modes", sh`stat -L -c '%a %n' ${paths}`),
    Promise.all(paths.map((path) => machine.ask(`reading ${path}`, sh`base64 ${path}`))),
  ]);
  const modes = new Map([...listing.matchAll(/^(\d+) (.+)$/gm)].map(([, mode = "", path]) => [path, mode]));
  return paths.flatMap((path, index) => {
    const [mode, bytes] = [modes.get(path), Buffer.from(texts[index] ?? "", "base64")];
    const isText = !bytes.includes(0) && Buffer.from(bytes.toString()).equals(bytes);
    return mode ? { path, mode: mode.padStart(4, "0"), ...(isText && { content: bytes.toString() }) } : [];
  });
}

function sysctlsIn(ledger: Ledger, lastFile: string): Pick<OwnPreparation, "sysctl" | "sysctlMin"> {
  const [floors, changed] = [ledger.saved(floorSysctlKind), ledger.saved(exactSysctlKind)];
  const isImplied = (key: string): boolean =>
    key === FORWARDING[4] || key === FORWARDING[6] || key in KUBELET_SYSCTLS || key.endsWith(".accept_ra");
  // The file also has the floors that another file would lower.
  const isExact = (key: string): boolean => changed.has(key) || !(floors.has(key) || key in FLOORS);
  const persisted = [...lastFile.matchAll(/^(\S+) = (.*)$/gm)].map(([, key = "", value = ""]) => [key, value] as const);
  const raised = [...floors].map(
    ([
      key,
      {
        written: [value = ""],
      },
    ]) => [key, value] as const,
  );
  return {
    sysctl: Object.fromEntries(persisted.filter(([key]) => isExact(key) && !isImplied(key))),
    sysctlMin: Object.fromEntries(raised.filter(([key, value]) => value !== FLOORS[key])),
  };
}

export async function readOwnPreparation(machine: Machine, dataDir: string): Promise<OwnPreparation> {
  const ledger = await ledgerOf(machine);
  const installed = idsOf(ownedBy(ledger, "k3s/files"), "file");
  const images = `${dataDir}/agent/images/`;
  const ofService = (["server", "agent"] as const).flatMap((role) => {
    const { definition, environment, atBoot } = servicesOf(machine.facts).filesOf(serviceOf(role));
    return [definition, environment, atBoot];
  });
  const ofK3s = [CONFIG_FILE, LAUNCHER, ...ofService, `${pathsOf(machine.facts).programs}/`, images];
  const paths = [
    ...idsOf(ownedBy(ledger, "repository-files", "user-files"), "file"),
    ...installed.filter((path) => !ofK3s.some((start) => path.startsWith(start))),
  ];
  const { last } = sysctlFiles("k3s-pulumi");
  const [files, texts, { added }] = await Promise.all([
    readOwnFiles(machine, paths),
    readFiles(machine, "reading the modules and sysctls", [MODULES_FILE, last]),
    packagesKind.observe(machine, "all", {}),
  ]);
  const asked = ledger.saved(packagesKind).get("all")?.asked ?? [];
  const backend = ledger.saved(backendKind).get("iptables")?.written;
  const trees = ledger.saved(treeKind);
  const hasChanged = (name: string): boolean => ownedBy(ledger, name).some(({ kind }) => kind !== "memo");
  return {
    files,
    packages: asked.filter((name) => added.includes(name) && !KUBELET_PACKAGES.includes(name)),
    modules: (texts.get(MODULES_FILE) ?? "").split("\n").filter((name) => name && !USUAL_MODULES.includes(name)),
    services: idsOf(ownedBy(ledger, "user-services"), "unit"),
    ...sysctlsIn(ledger, texts.get(last) ?? ""),
    iptables: backend ? (backend.includes("legacy") ? "legacy" : "nft") : undefined,
    firewallRules: ownedBy(ledger, "firewall").flatMap(({ kind, id }) => (kind === "memo" ? [] : id)),
    cni: (["calico", "cilium"] as const).find((name) => trees.has(`/var/lib/${name}`)),
    hasAirgapImages: installed.some((path) => path.startsWith(images)),
    keepData: trees.get(dataDir)?.keep ?? false,
    unread: SYSTEM_SUBJECTS.map(({ name }) => name).filter((name) => !UNDERSTOOD.has(name) && hasChanged(name)),
  };
}
