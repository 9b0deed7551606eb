// What no translator has read: variables, and whatever a playbook does beyond the ones that we know.
import { sep } from "node:path";
import { readText } from "../../../config/yaml-file";
import { filesIn } from "../ansible/files";
import type { Note, Variable } from "../ansible/inventory";
import type { Project } from "../ansible/load";
import type { Play } from "../ansible/playbook";
import { roleFolder } from "../ansible/playbook";
import { noteRoleEdits } from "./role-edits";
import { SERVER_ROLE, XANMANNING_ROLE } from "./roles";
import type { Source } from "./source";

const STOCK_ROLE =
  /^(k3s\.orchestration\.\w+|prereq|airgap|download|raspberrypi|raspbian|ubuntu|lxc|proxmox_lxc|k3s[/_](master|node|post|server|server_post|agent|custom_registries))$/;

/** The plays that run on a node. */
export function playsOn(project: Project, sources: Source[]): Play[] {
  const nodes = new Set(sources.map(({ host }) => host.name));
  return project.plays.filter(
    ({ hosts }) => project.inventory.matching(hosts)?.some((name) => nodes.has(name)) ?? true,
  );
}

/** The text of the plays and of their roles, by file. */
export function playbookTexts(plays: Play[]): Map<string, string> {
  const folders = new Set(plays.flatMap((play) => play.roles.flatMap(({ name }) => roleFolder(play, name) ?? [])));
  const ofRoles = [...folders].flatMap((folder) => filesIn(folder, ["defaults", "meta", "molecule", "files"]));
  const files = [...plays.map(({ file }) => file), ...ofRoles.filter((file) => /\.(ya?ml|j2)$/.test(file))];
  return new Map(files.map((file) => [file, textOrNothing(file)]));
}

/** A role may hold a file of any size or encoding, and Ansible fails only if it is used. */
function textOrNothing(file: string): string {
  try {
    return readText(file);
  } catch {
    return "";
  }
}

/** A role of one's own may have a stock name, but then does not take the stock variable for flags. */
function isStock(play: Play, role: string, texts: Map<string, string>): boolean {
  const folder = SERVER_ROLE.test(role) && roleFolder(play, role);
  if (!folder) return STOCK_ROLE.test(role) || XANMANNING_ROLE.test(role);
  return [...texts].some(([file, text]) => file.startsWith(folder + sep) && text.includes("extra_server_args"));
}

export function noteAdditions(plays: Play[], texts: Map<string, string>): Note[] {
  const why = "is not part of the stock playbook, so what it sets up is not imported";
  const ofPlay = (play: Play): Note[] => {
    const roles = play.roles.filter(({ name }) => !isStock(play, name, texts)).map(({ name }) => `the role ${name}`);
    return [...roles, ...(play.hasTasks ? [`a task for ${play.hosts}`] : [])].map((name) => ({
      file: play.file,
      name,
      why,
    }));
  };
  const stockFolders = plays.flatMap((play) =>
    play.roles
      .filter(({ name }) => isStock(play, name, texts) && !XANMANNING_ROLE.test(name))
      .flatMap(({ name }) => roleFolder(play, name) ?? []),
  );
  return [...plays.flatMap(ofPlay), ...[...new Set(stockFolders)].flatMap((folder) => noteRoleEdits(folder, texts))];
}

/** Words in a variable's name that make it likely to shape the cluster or the login. */
const CLUSTER_WORDS =
  /^ansible_|k3s|k8s|kube|cluster|etcd|datastore|token|cidr|subnet|cni|flannel|calico|cilium|bpf|metal|vip|load_?balanc|traefik|taint|label|registr|proxy|manifest|endpoint|tls|(^|_)(api|apiserver|args|flags|envs?|config|master|server|agent|node|disable|dns)(_|$)/i;

/** `isOurs` says that every variable belongs to the playbook, as with kubespray's hundreds. */
export function noteUnread(
  sources: Source[],
  read: Set<Variable>,
  playbookWords: Set<string>,
  isOurs: boolean,
): Note[] {
  const reasons = new Map(sources.flatMap((source) => source.unusedReasons).map((entry) => [entry[0].source, entry]));
  // Merged maps are made anew for each host, so a variable is known by its place.
  const placeOf = ({ file, name }: Variable): string => `${file}\n${name}`;
  const variables = new Map(
    sources.flatMap((source) => [...source.variables.values()]).map((variable) => [placeOf(variable), variable]),
  );
  for (const variable of read) variables.delete(placeOf(variable));
  return [...variables.values()]
    .filter(({ ofRole }) => !ofRole)
    .map(({ file, name, value }) => {
      const why = [...reasons.values()].find(([names]) => names.test(name))?.[1];
      if (why) return { file, name, why, harmless: true };
      if (value === null || value === "") return { file, name, why: "is empty", harmless: true };
      if (isOurs || CLUSTER_WORDS.test(name) || playbookWords.has(name)) return { file, name, why: "is not imported" };
      return { file, name, why: "is not a variable of the playbook", harmless: true };
    });
}
