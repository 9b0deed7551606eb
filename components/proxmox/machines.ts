// The machines that the stack creates.
import * as pulumi from "@pulumi/pulumi";
import type { NodePlan } from "../../config/needs/needs";
import type { Placement } from "../../config/sections/proxmox";
import { DHCP } from "../../config/sections/proxmox";
import type { ProxmoxConfig } from "../../config/sections/proxmox-pools";
import { fingerprint } from "../../providers/common/fingerprint";
import { K3sResource } from "../../providers/pulumi/resource";
import type { BootArgs, BootResults } from "../../providers/resources/proxmox/boot";
import type { ConsentArgs } from "../../providers/resources/proxmox/consent";
import type { InstanceArgs, InstanceResults } from "../../providers/resources/proxmox/instance";
import { onceDone, valuesOnly } from "../ordering";
import { outlookOf } from "../outlook";
import { storedLogin } from "../wiring";
import type { Hypervisors, Scope } from "./containers";
import { imageSource } from "./images";
import { changeOptions, machineArgs, vmDisks, withSecrets } from "./machine-args";
import type { Guest } from "./sdk";
import { proxmoxApi } from "./sdk";

export interface CreatedMachine {
  guest: Guest;
  instance: pulumi.Output<string>;
  /** Done once the machine answers. It is deleted with the machine, but not replaced with it. */
  boot: K3sResource<BootArgs, BootResults>;
}

/** Changes whenever the provider may restart the machine, as it may when changes are no longer held back. */
function settingsHash(placement: Placement, { replace }: ProxmoxConfig): pulumi.Output<string> {
  const { image, imageChecksum, imageStorage, keys, hypervisor, raw = {}, ...lasting } = placement;
  return pulumi
    .output({ ...lasting, raw: withSecrets(raw), held: replace !== undefined })
    .apply((settings) => fingerprint(settings).slice(0, 16));
}

function awaitGuest(
  { name, config, cluster, parent }: Scope,
  { node }: NodePlan,
  guest: Guest,
  { logins }: Hypervisors,
): CreatedMachine {
  const placement = node.proxmox as Placement;
  const id = `${name}-${node.name}`;
  const identity = new K3sResource<InstanceArgs, InstanceResults>(
    "ProxmoxInstance",
    id,
    { node: { cluster, name: node.name }, machine: guest.resource.id, __mac: guest.mac as pulumi.Output<string> },
    { parent },
    ["instance"],
  );
  const instance = identity.result("instance");
  const login = placement.create === "container" ? logins[placement.hypervisor] : undefined;
  const inputs = {
    node: { cluster, name: node.name, ssh: storedLogin(node.ssh), instance, paused: node.paused || undefined },
    settings: settingsHash(placement, config),
    __container: login && { vmId: placement.id, hypervisor: { cluster, name: placement.hypervisor, ssh: login } },
  };
  const boot = new K3sResource<BootArgs, BootResults>(
    "ProxmoxBoot",
    id,
    inputs,
    { parent, dependsOn: [guest.resource] },
    ["isEdited"],
  );
  return { guest, instance, boot };
}

export function createMachines(scope: Scope, plans: NodePlan[], hypervisors: Hypervisors): Map<string, CreatedMachine> {
  const { name, config, cluster, parent } = scope;
  const machines = new Map<string, CreatedMachine>();
  const wanted = plans.flatMap((plan) => {
    const placement = plan.node.proxmox;
    return placement?.create ? { plan, placement, type: placement.create } : [];
  });
  if (wanted.length === 0) return machines;

  const api = proxmoxApi(name, config, parent);
  const imageOf = imageSource(name, api, parent);
  const shapes = Object.fromEntries(
    wanted.map(({ plan, placement, type }) => [
      plan.node.name,
      type === "vm" ? { type, disks: vmDisks(placement) } : { type },
    ]),
  );
  const consent = new K3sResource<ConsentArgs>(
    "ProxmoxConsent",
    name,
    { cluster, machines: shapes, __replace: config.replace, __outlook: plans[0] && outlookOf(name, plans[0].cluster) },
    { parent },
  );
  if (config.replace) {
    void pulumi.log.warn(`While k3s:proxmox.replace is set, no machine but ${config.replace}'s is changed.`, parent);
  }

  let lastServer: pulumi.Resource[] = [];
  for (const { plan, placement, type } of wanted) {
    const { node } = plan;
    // The provider restarts a container to change it, so servers wait for each other.
    const takesTurns = type === "container" && node.role === "server";
    const guest = api[type](`${name}-${node.name}`, machineArgs(node, placement, valuesOnly(imageOf(placement))), {
      ...changeOptions(node, type, config.replace),
      parent,
      dependsOn: onceDone([
        consent,
        ...(type === "container" ? hypervisors.resources : []),
        ...(takesTurns ? lastServer : []),
      ]),
    });
    // The config could only put the node's name here. Everything that connects is wired after this.
    if (placement.address === DHCP && node.ssh.host === node.name) {
      node.ssh.host = guest.addresses.apply(
        (found) => found.find((address) => address !== plan.cluster.network.vip?.address) ?? node.name,
      );
    }
    const machine = awaitGuest(scope, plan, guest, hypervisors);
    machines.set(node.name, machine);
    if (takesTurns) lastServer = [machine.boot];
  }
  return machines;
}
