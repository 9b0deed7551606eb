// All that a world holds, and how it is copied.
import { Link } from "./connection";
import { Network } from "./k3s/network";
import { MemoryMachine } from "./machine";
import { Releases } from "./releases";

export class Site {
  readonly releases = new Releases();
  readonly network = new Network();
  readonly machines = new Map<string, MemoryMachine>();
  readonly link = new Link(this.machines, this.releases);

  /** Without the injected faults. Its processes rest until `goOn`. */
  copy(): Site {
    const copy = new Site();
    const { network, link } = copy;
    for (const version of this.releases.missing) copy.releases.missing.add(version);
    for (const [key, datastore] of this.network.datastores) network.datastores.set(key, datastore.copy());
    for (const crash of this.network.crashes) network.crashes.add(crash);
    for (const [name, command] of this.network.commands) network.commands.set(name, command);
    network.events.push(...this.network.events);
    network.mostDown = { ...this.network.mostDown };
    link.steps.push(...this.link.steps);
    for (const [address, machine] of this.machines)
      copy.machines.set(address, new MemoryMachine(address, machine.hardware, network, link, machine));
    for (const process of this.network.processes) copy.machines.get(process.host.address)?.host.systemd.adopt(process);
    return copy;
  }

  goOn(): void {
    for (const process of [...this.network.processes].sort((a, b) => a.due.turn - b.due.turn)) process.goOn();
  }
}
