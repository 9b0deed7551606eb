// What lies between the machines: who listens where, which etcd has a quorum, and a record of outages.
import type { Host } from "../host/host";
import type { Command } from "../shell/command";
import type { Datastore, Member } from "./datastore";
import type { K3sProcess } from "./process";

export interface Launch {
  address: string;
  nodeName: string;
  role: "server" | "agent";
  version: string;
  flags: Record<string, string[]>;
}

export class Network {
  readonly processes = new Set<K3sProcess>();
  /** By their keys. */
  readonly datastores = new Map<string, Datastore>();
  /** S3, as each bucket's objects by their keys. A copy of the world starts with none. */
  readonly buckets = new Map<string, Map<string, string>>();
  readonly crashes = new Set<(launch: Launch) => boolean>();
  readonly commands = new Map<string, Command>();
  readonly events: string[] = [];
  mostDown = { server: 0, agent: 0 };
  /** The product may catch what the model throws, so it is kept here too. */
  readonly #gaps: unknown[] = [];

  noteGap(error: unknown): void {
    this.#gaps.push(error);
  }

  assertNoGaps(): void {
    const [first] = this.#gaps.splice(0);
    if (first) throw first;
  }

  processOn(host: Host): K3sProcess | undefined {
    return [...this.processes].find((process) => process.host === host);
  }

  /** The server that listens at a URL, as seen from a host. */
  serverAt(url: string, from: Host): K3sProcess | undefined {
    const { hostname, port } = new URL(url);
    const name = hostname.replace(/[[\]]/g, "");
    const address = ["127.0.0.1", "localhost", "::1"].includes(name) ? from.address : name;
    return [...this.processes].find(
      (one) => one.datastore && one.host.hasAddress(address) && one.port === Number(port),
    );
  }

  serversOf(datastore: Datastore): K3sProcess[] {
    return [...this.processes].filter((process) => process.datastore === datastore);
  }

  isRunning(datastore: Datastore, member: Member): boolean {
    return this.serversOf(datastore).some((server) => server.member?.name === member.name);
  }

  hasQuorum(datastore: Datastore): boolean {
    if (datastore.kind === "sqlite") return this.serversOf(datastore).length > 0;
    const { voters } = datastore;
    return voters.filter((member) => this.isRunning(datastore, member)).length > voters.length / 2;
  }

  record(nodeName: string, what: string): void {
    this.events.push(`${nodeName} ${what}`);
  }

  /** Call it when a process that was up has ended. */
  countOutage(datastore: Datastore): void {
    const up = [...this.processes].filter((one) => one.up && one.identity === datastore.identity);
    const isDown = (name: string): boolean => !up.some(({ nodeName }) => nodeName === name);
    const nodes = Object.values(datastore.objects.nodes).map(({ metadata }) => metadata);
    const names = (areServers: boolean): string[] =>
      nodes
        .filter(({ labels }) => "node-role.kubernetes.io/control-plane" in labels === areServers)
        .map(({ name }) => name);
    // A member that has started without its config file votes under another node name.
    const isSilent = ({ name }: Member): boolean => !up.some(({ member }) => member?.name === name);
    const servers = datastore.kind === "etcd" ? datastore.voters.filter(isSilent) : names(true).filter(isDown);
    this.mostDown.server = Math.max(this.mostDown.server, servers.length);
    this.mostDown.agent = Math.max(this.mostDown.agent, names(false).filter(isDown).length);
  }

  resetCounts(): void {
    this.events.length = 0;
    this.mostDown = { server: 0, agent: 0 };
  }
}
