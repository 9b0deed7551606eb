// Runs the translators over every host of an inventory.
import type { Note, Variable } from "../ansible/inventory";
import type { Scope } from "../ansible/jinja";
import type { Project } from "../ansible/load";
import { scopesOf } from "../ansible/scopes";
import { translateTimezone } from "./common";
import { translateConnection } from "./connection";
import type { Flag } from "./flags";
import { translateFlags } from "./flags";
import { translateK3sAnsible } from "./k3s-ansible";
import { translateKubespray } from "./kubespray";
import { noteAdditions, noteUnread, playbookTexts, playsOn } from "./leftovers";
import type { GroupOptions } from "./roles";
import { assignRoles, roleGroups } from "./roles";
import { asText, Source } from "./source";
import { translateCniRange, translateTechnoTim } from "./techno-tim";
import { translateXanmanning } from "./xanmanning";

/** kubespray reaches its nodes through the host named bastion. */
function translateBastion(source: Source, bastion: Scope): void {
  const [user, host, port] = ["user", "host", "port"].map(
    (part) => bastion(`ansible_ssh_${part}`) ?? bastion(`ansible_${part}`),
  );
  const jump = [user && `${asText(user)}@`, host ?? "bastion", port && `:${asText(port)}`].filter(Boolean).join("");
  source.setOwn("ssh.proxyJump", "bastion", jump);
}

function translateEitherK3sAnsible(source: Source, servers: Source[], playbookWords: Set<string>): void {
  const flags: Flag[] = translateK3sAnsible(source, servers);
  const isTechnoTim = servers.some((server) => server.has("apiserver_endpoint"));
  if (isTechnoTim) flags.push(...translateTechnoTim(source, servers, playbookWords));
  else source.set("token", source.firstOf("token", "k3s_token"));
  translateFlags(source, flags);
  if (isTechnoTim) translateCniRange(source);
}

/** The hosts that are nodes, servers first, each with its settings. */
export function translate(project: Project, options: GroupOptions): { sources: Source[]; notes: Note[] } {
  const { inventory, folders } = project;
  const read = new Set<Variable>();
  const scopeOf = scopesOf(project, (variable) => read.add(variable));
  const roles = assignRoles(project, scopeOf, options);
  const [serverNames, agentNames] = [new Set(roles.servers), new Set(roles.agents)];
  const sources = [...new Set([...serverNames, ...agentNames])]
    .flatMap((name) => inventory.hosts.get(name) ?? [])
    .map((host) => {
      const role = serverNames.has(host.name) ? "server" : "agent";
      return new Source(host, role, inventory.variablesOf(host), scopeOf(host), folders);
    });
  const servers = sources.filter((source) => source.role === "server");
  const plays = playsOn(project, sources);
  const texts = playbookTexts(plays);
  const playbookWords = new Set([...texts.values()].flatMap((text) => text.match(/\w+/g) ?? []));
  const bastion = inventory.hosts.get("bastion");
  const ofRoles = roleGroups(inventory, roles);

  sources.forEach(translateConnection);
  for (const source of sources) {
    source.groups = inventory
      .groupsOf(source.host)
      .map(({ name }) => name)
      .filter((name) => !ofRoles.has(name));
    translateTimezone(source);
    if (roles.dialect === "kubespray") {
      translateKubespray(source, agentNames.has(source.host.name));
      if (bastion) translateBastion(source, scopeOf(bastion));
      continue;
    }
    if (roles.dialect === "xanmanning") translateFlags(source, translateXanmanning(source, servers, sources.length));
    else translateEitherK3sAnsible(source, servers, playbookWords);
    const choseDatastore = source.shared.some(({ path }) => path[0] === "datastore");
    // All three leave a single server on SQLite.
    if (servers.length === 1 && source.role === "server" && !choseDatastore)
      source.set("datastore.type", source.host.name, "sqlite");
  }

  const notes = [
    ...roles.notes,
    ...noteAdditions(plays, texts),
    ...sources.flatMap((source) => source.notes),
    ...noteUnread(sources, read, playbookWords, roles.dialect === "kubespray"),
  ];
  return { sources, notes };
}
