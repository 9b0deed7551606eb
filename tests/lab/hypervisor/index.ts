// Turns spare lab nodes into stand-ins for Proxmox hosts, whose containers are the lab's other nodes.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type Server } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { join as shellWords } from "shlex";
import type { Lab } from "../harness";

/** The first is Proxmox's own, and higher than our floor. The node gets plain files, as the real keys are the host's. */
const SYSCTLS = { "fs/inotify/max_user_watches": 4194304, "fs/aio-max-nr": 65536 };

const installScript = (name: string) => `set -e
cat >/usr/sbin/pct; chmod +x /usr/sbin/pct
install -d -m 2755 -g www-data /etc/pve/nodes/${name}/lxc
ln -s nodes/${name}/lxc /etc/pve/lxc
${Object.entries(SYSCTLS)
  .map(([key, value], index) => `echo ${value} >/run/key${index}; mount --bind /run/key${index} /proc/sys/${key}`)
  .join("\n")}`;

export class Hypervisors {
  /** Called before a container is created, rebooted or destroyed. */
  before: (verb: string, node: string) => Promise<void> | void = () => undefined;
  private readonly nodeAt = new Map<string, string>();
  private readonly stopped = new Set<string>();
  private readonly servers: Server[] = [];

  constructor(
    private readonly lab: Lab,
    private readonly names: string[],
  ) {}

  /** Gives Pulumi the stand-in for the proxmoxve plugin. */
  get env() {
    return {
      PATH: import.meta.dirname + delimiter + process.env.PATH,
      LAB_HYPERVISOR_SOCKET: this.socketOf(this.names[0]),
    };
  }

  async start() {
    const pct = await readFile(join(import.meta.dirname, "pct"));
    await Promise.all([
      ...this.lab.nodes.map(async (node) => this.nodeAt.set(await this.lab.address(node), node)),
      ...this.names.map((name) => this.lab.exec(name, installScript(name), { stdin: pct })),
      ...this.names.map((name) => this.listen(this.socketOf(name))),
    ]);
  }

  close() {
    for (const server of this.servers) server.close();
  }

  conf(hypervisor: string, id: number) {
    return this.lab.exec(hypervisor, `cat /etc/pve/lxc/${id}.conf`);
  }

  async writeConf(hypervisor: string, id: number, conf: string) {
    await this.lab.exec(hypervisor, `umask 027; cat >/etc/pve/lxc/${id}.conf`, { stdin: conf });
  }

  /** Moves the file, which is all of a migration that shows on the hosts. */
  async migrate(id: number, from: string, to: string) {
    await this.writeConf(to, id, await this.conf(from, id));
    await this.lab.exec(from, `rm /etc/pve/lxc/${id}.conf`);
  }

  /** In a folder that the node shares with the lab. */
  private socketOf(hypervisor: string) {
    return join(dirname(this.lab.scratch), "nodes", hypervisor, "docker/lab.socket");
  }

  private async listen(path: string) {
    const server = createServer(async (socket) => {
      const [request] = await once(createInterface(socket), "line");
      const [verb, address, ...words] = request.split("\t");
      socket.end(
        await this.answer(verb, address, words).then(
          (output) => `ok\n${output ?? ""}`,
          (error) => `failed\n${error.message}`,
        ),
      );
    });
    this.servers.push(server);
    await once(server.listen(path), "listening");
  }

  private async answer(verb: string, address: string, words: string[]): Promise<string | void> {
    const node = this.nodeAt.get(address);
    if (!node) throw new Error(`the lab has no node at ${address}`);
    if (verb === "status") return this.stopped.has(node) ? "stopped" : "running";
    if (verb === "exec") return this.lab.exec(node, shellWords(words));

    const [hypervisor, id, ...options] = words;
    const isThere = async () => (await this.lab.exec(hypervisor, `ls /etc/pve/lxc/`)).includes(`${id}.conf`);
    if (verb === "find") return (await isThere()) ? "there" : "";
    if (verb === "destroy" && !(await isThere())) throw new Error(`Configuration file '${id}.conf' does not exist`);

    await this.before(verb, node);
    if (verb === "stop" || verb === "destroy") this.stopped.add(node);
    else this.stopped.delete(node);
    switch (verb) {
      case "start":
      case "stop":
      case "reboot":
        return this.lab[verb](node);
      case "create":
        await this.lab.exec(
          hypervisor,
          `! test -e /etc/pve/lxc/${id}.conf || { echo CT ${id} already exists; false; }`,
        );
        await this.lab.wipe(node);
        return this.writeConf(hypervisor, Number(id), `arch: amd64\n${options.join("\n")}\n`);
      case "destroy":
        await this.lab.stop(node);
        return this.lab.exec(hypervisor, `rm /etc/pve/lxc/${id}.conf`);
      default:
        throw new Error(`unknown request ${verb}`);
    }
  }
}
