// Runs the translators over every host of an inventory.
import type { Inventory, Note, Variable } from "../ansible/inventory";
import { scopesOf } from "../ansible/scopes";
import { translateConnection } from "./connection";
import { translateFlags } from "./flags";
import { translateK3sAnsible } from "./k3s-ansible";
import { translateKubespray } from "./kubespray";
import { Source } from "./source";
import { translateTechnoTim } from "./techno-tim";

const GROUPS = [
  { servers: "server", agents: "agent" },
  { servers: "master", agents: "node" },
  { servers: "kube_control_plane", agents: "kube_node", isKubespray: true },
  { servers: "kube-master", agents: "kube-node", isKubespray: true },
];

function roleGroups(inventory: Inventory, setting: (name: string) => string | undefined): (typeof GROUPS)[number] {
  const [servers, agents] = [setting("server_group") ?? setting("group_name_master"), setting("agent_group")];
  const found = GROUPS.find((groups) => inventory.members(groups.servers).length > 0);
  if (servers && inventory.members(servers).length > 0) {
    return { servers, agents: agents ?? (inventory.groups.has("node") ? "node" : "agent") };
  }
  if (found) return { ...found, agents: agents ?? found.agents };
  const names = GROUPS.map((groups) => groups.servers).join(", ");
  throw new Error(`the inventory has no server: no host is in any of the groups ${names}`);
}

function unread(sources: Source[], read: Set<Variable>): Note[] {
  const unusedReasons = new Map(
    sources.flatMap((source) => source.unusedReasons).map((entry) => [entry[0].source, entry]),
  );
  const variables = new Set(sources.flatMap((source) => [...source.variables.values()]));
  return [...variables]
    .filter((variable) => !read.has(variable))
    .map(({ file, name }) => {
      const why = [...unusedReasons.values()].find(([names]) => names.test(name))?.[1] ?? "is not imported";
      return { file, name, why };
    });
}

/** The hosts that are nodes, servers first, each with its settings. */
export function translate(inventory: Inventory): { sources: Source[]; notes: Note[] } {
  const read = new Set<Variable>();
  const scopeOf = scopesOf(inventory, (variable) => read.add(variable));
  const hosts = [...inventory.hosts.values()];
  const groups = roleGroups(inventory, (name) =>
    hosts.map((host) => scopeOf(host)(name)).find((value) => typeof value === "string"),
  );
  const [serverNames, agentNames] = [
    new Set(inventory.members(groups.servers)),
    new Set(inventory.members(groups.agents)),
  ];
  const sources = [...new Set([...serverNames, ...agentNames])]
    .flatMap((name) => inventory.hosts.get(name) ?? [])
    .map(
      (host) =>
        new Source(host, serverNames.has(host.name) ? "server" : "agent", inventory.variablesOf(host), scopeOf(host)),
    );
  const servers = sources.filter((source) => source.role === "server");

  sources.forEach(translateConnection);
  for (const source of sources) {
    if (groups.isKubespray) {
      translateKubespray(source, agentNames.has(source.host.name));
      continue;
    }
    translateK3sAnsible(source, servers);
    if (servers.some((server) => server.has("apiserver_endpoint"))) translateTechnoTim(source, servers);
    translateFlags(source);
    const choseDatastore = source.shared.some(({ path }) => path[0] === "datastore");
    // Both playbooks leave a single server on SQLite.
    if (servers.length === 1 && source.role === "server" && !choseDatastore)
      source.set("datastore.type", source.host.name, "sqlite");
  }

  const others = hosts
    .filter(({ name }) => !serverNames.has(name) && !agentNames.has(name))
    .map(({ file, name }) => ({
      file,
      name,
      why: `is in neither ${groups.servers} nor ${groups.agents}, so it is not a node`,
    }));
  return { sources, notes: [...others, ...sources.flatMap((source) => source.notes), ...unread(sources, read)] };
}
