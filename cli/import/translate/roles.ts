// Decides which hosts are servers, which are agents, and which playbook's variables they have.
import { bool } from "../../../config/values";
import type { Host, Inventory, Note } from "../ansible/inventory";
import type { Scope } from "../ansible/jinja";
import type { Project } from "../ansible/load";
import { whyUnknown } from "../ansible/values";
import { ROLE_VARIABLES } from "./xanmanning";

export interface GroupOptions {
  /** Each is a group's name, or a pattern such as `a,b`. */
  serverGroup?: string;
  agentGroup?: string;
}

export interface Roles {
  dialect: "k3s-ansible" | "kubespray" | "xanmanning";
  servers: string[];
  /** A server of kubespray may be here too. */
  agents: string[];
  notes: Note[];
}

const GROUPS = [
  ["server", "agent"],
  ["master", "node"],
  ["kube_control_plane", "kube_node"],
] as const;

export const SERVER_ROLE = /^(k3s[/_](master|server)|k3s\.orchestration\.k3s_server)$/;
const AGENT_ROLE = /^(k3s[/_](node|agent)|k3s\.orchestration\.k3s_agent)$/;
export const XANMANNING_ROLE = /xanmanning\.k3s|ansible-role-k3s/i;

const NODE_WORDS = /k3s|k8s|kube|cluster|master|^servers?$|control|etcd|node|agent|worker/i;
const OTHER_MACHINES = /^(proxmox|pve|hypervisors?|bastion)$/i;

function hostsOf(inventory: Inventory, pattern: string, option: string): string[] {
  const hosts = inventory.matching(pattern) ?? [];
  if (hosts.length > 0 || inventory.groups.has(pattern)) return hosts;
  throw new Error(`${option} ${pattern} matches no host; ${groupsFound(inventory)}`);
}

function groupsFound(inventory: Inventory): string {
  const counts = [...inventory.groups.keys()]
    .filter((name) => name !== "all" && inventory.members(name).length > 0)
    .map((name) => `${name} (${inventory.members(name).length})`);
  return counts.length > 0 ? `the groups that have hosts are ${counts.join(", ")}` : "no group has a host";
}

/** The hosts that the playbook gives a role of this name, if it says so. */
function hostsWithRole({ plays, inventory }: Project, role: RegExp): string[] | undefined {
  const own = plays.filter(({ roles }) => roles.some(({ name }) => role.test(name)));
  const hosts = own.flatMap((play) => inventory.matching(play.hosts) ?? []);
  return hosts.length > 0 ? [...new Set(hosts)] : undefined;
}

type Chosen = Pick<Roles, "servers" | "agents"> & Partial<Pick<Roles, "notes">>;

function byGroups(project: Project, setting: (name: string) => string | undefined): Chosen {
  const { inventory } = project;
  const members = (name?: string): string[] | undefined =>
    name && inventory.members(name).length > 0 ? inventory.members(name) : undefined;
  const usual = GROUPS.find(([servers]) => members(servers));
  const [serverGroup, agentGroup] = [setting("server_group") ?? setting("group_name_master"), setting("agent_group")];
  const otherAgents = usual ? members(usual[1]) : (members("agent") ?? members("node"));
  const [servers, agents] = [hostsWithRole(project, SERVER_ROLE), hostsWithRole(project, AGENT_ROLE)];
  // A playbook that gives a host both roles decides between them by conditions.
  const isClear = !servers?.some((name) => agents?.includes(name));
  return {
    servers: (isClear ? servers : undefined) ?? members(serverGroup) ?? members(usual?.[0]) ?? [],
    agents: (isClear ? agents : undefined) ?? members(agentGroup) ?? otherAgents ?? [],
  };
}

/** The role runs on the hosts of a play, and a variable makes some of them servers. */
function byControlNode(project: Project, scopeOf: (host: Host) => Scope, withVariables: Host[]): Chosen {
  const { inventory } = project;
  const ofPlay = hostsWithRole(project, XANMANNING_ROLE);
  const hosts = ofPlay?.flatMap((name) => inventory.hosts.get(name) ?? []) ?? withVariables;
  const notes: Note[] = [];
  const servers = hosts.filter((host) => {
    const value = scopeOf(host)("k3s_control_node");
    const why = whyUnknown(value);
    if (why) notes.push({ file: host.file, name: `k3s_control_node of ${host.name}`, why });
    const isMeant = value !== undefined || inventory.groupsOf(host).some(({ name }) => NODE_WORDS.test(name));
    if (!ofPlay && !isMeant && hosts.length > 1)
      notes.push({
        file: host.file,
        name: host.name,
        why: "is taken for a node, but only the playbook can tell; add --playbook",
      });
    return bool.safeParse(value).data;
  });
  const names = hosts.map(({ name }) => name);
  return { servers: servers.length > 0 ? servers.map(({ name }) => name) : names.slice(0, 1), agents: names, notes };
}

/** A host that is left out is a loss, unless the user or its groups say that it is some other machine. */
function noteOthers(inventory: Inventory, { servers, agents }: Chosen, isChosen: boolean): Note[] {
  const nodes = new Set([...servers, ...agents]);
  return [...inventory.hosts.values()]
    .filter(({ name }) => !nodes.has(name))
    .map((host) => {
      const groups = inventory.groupsOf(host).map(({ name }) => name);
      const isOther = host.name === "localhost" || [host.name, ...groups].some((name) => OTHER_MACHINES.test(name));
      const mayBeNode =
        agents.length === 0 ||
        groups.every((name) => name === "ungrouped") ||
        groups.some((name) => NODE_WORDS.test(name));
      const harmless = isChosen || isOther || !mayBeNode;
      const advice = harmless
        ? ""
        : `; if ${groups.join(" or ") || "its group"} holds nodes, name it in --agent-group or --server-group`;
      return {
        file: host.file,
        name: host.name,
        why: `is neither a server nor an agent, so it is left out${advice}`,
        harmless,
      };
    });
}

/** Ansible merges the files of a folder, but people also keep one file for each cluster there. */
function noteSeveralFiles(inventory: Inventory, servers: string[]): Note[] {
  const [file = "", ...others] = new Set(servers.map((name) => inventory.hosts.get(name)?.file));
  const why = `were joined with the servers in ${others.join(", ")}; if those are other clusters, import one file`;
  return others.length > 0 ? [{ file, name: "its servers", why }] : [];
}

/** The groups that only say which hosts are the servers, the agents or the cluster. */
export function roleGroups(inventory: Inventory, { servers, agents }: Roles): Set<string> {
  const nodes = new Set([...servers, ...agents]);
  const lists = [servers, agents, [...nodes], agents.filter((name) => !servers.includes(name))];
  const sameAsRole = (group: string): boolean => {
    const members = new Set(inventory.members(group).filter((name) => nodes.has(name)));
    return lists.some((list) => list.length === members.size && list.every((name) => members.has(name)));
  };
  const named = [...inventory.groups.keys()].filter((group) => NODE_WORDS.test(group) && sameAsRole(group));
  return new Set(["ungrouped", "etcd", ...named]);
}

export function assignRoles(project: Project, scopeOf: (host: Host) => Scope, options: GroupOptions): Roles {
  const { inventory } = project;
  const hosts = [...inventory.hosts.values()];
  const setting = (name: string): string | undefined =>
    hosts.map((host) => scopeOf(host)(name)).find((value) => typeof value === "string");
  const withVariables = hosts.filter((host) => {
    const variables = inventory.variablesOf(host);
    return ROLE_VARIABLES.some((name) => variables.has(name)) && !variables.has("k3s_version");
  });
  const isXanmanning = withVariables.length > 0 || hostsWithRole(project, XANMANNING_ROLE) !== undefined;
  const found = isXanmanning ? byControlNode(project, scopeOf, withVariables) : byGroups(project, setting);

  const { serverGroup, agentGroup } = options;
  const servers = serverGroup ? hostsOf(inventory, serverGroup, "--server-group") : found.servers;
  const agents = agentGroup ? hostsOf(inventory, agentGroup, "--agent-group") : found.agents;
  if (servers.length === 0) {
    throw new Error(
      `the inventory has no server: no host is in ${GROUPS.map(([name]) => name).join(", ")}, and ${groupsFound(inventory)}. ` +
        "Name yours with --server-group and --agent-group, or with the variables server_group and agent_group",
    );
  }
  const isKubespray =
    inventory.members("kube_control_plane").includes(servers[0] ?? "") && setting("k3s_version") === undefined;
  const isChosen = Boolean(agentGroup) || hostsWithRole(project, XANMANNING_ROLE) !== undefined;
  return {
    dialect: isXanmanning ? "xanmanning" : isKubespray ? "kubespray" : "k3s-ansible",
    servers,
    agents,
    notes: [
      ...(serverGroup && agentGroup ? [] : (found.notes ?? [])),
      ...noteOthers(inventory, { servers, agents }, isChosen),
      ...noteSeveralFiles(inventory, servers),
    ],
  };
}
