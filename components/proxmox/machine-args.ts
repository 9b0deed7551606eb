// From a node's settings to the provider's arguments.
import type * as proxmoxve from "@pulumi/proxmoxve";
import * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../../config/addresses";
import type { NodeConfig } from "../../config/cluster";
import type { Placement } from "../../config/sections/proxmox";
import { DHCP, distributionOf, isPciId } from "../../config/sections/proxmox";
import { mergeDeep } from "../../config/sections/proxmox-pools";
import { isMap } from "../../config/values";

const DEFAULTS = { cores: 2, memory: 4096, disk: 20, storage: "local-lvm", bridge: "vmbr0" };

export type Image = pulumi.Input<string> | undefined;

function networkOf({ address = DHCP, gateway, dns }: Placement): object {
  const ipConfig = (given: string): object =>
    given === DHCP ? { ipv4: { address: DHCP } } : { [`ipv${familyOf(given)}`]: { address: given, gateway } };
  return {
    ipConfigs: [typeof address === "string" ? ipConfig(address) : address.apply(ipConfig)],
    dns: dns && { servers: dns },
  } satisfies proxmoxve.types.input.ContainerLegacyInitialization & proxmoxve.types.input.VmLegacyInitialization;
}

function containerArgs(node: NodeConfig, placement: Placement, image: Image): object {
  const { cores, memory, disk, storage, bridge, vlan, disks, devices, keys } = { ...DEFAULTS, ...placement };
  const { unprivileged = false } = placement;
  return {
    nodeName: placement.hypervisor,
    vmId: placement.id,
    unprivileged,
    // A privileged container needs none, as its AppArmor profile is lifted, and so an API token can create it.
    features: unprivileged ? { nesting: true, keyctl: true } : undefined,
    operatingSystem: image === undefined ? undefined : { templateFileId: image, type: distributionOf(placement) },
    cpu: { cores },
    memory: { dedicated: memory, swap: 0 },
    disk: { datastoreId: storage, size: disk },
    mountPoints: disks?.map((more) => ({
      volume: more.storage ?? storage,
      size: `${more.size}G`,
      path: more.path ?? "",
      backup: true,
    })),
    devicePassthroughs: devices?.map((path) => ({ path })),
    networkInterfaces: [{ name: "eth0", bridge, vlanId: vlan }],
    initialization: { hostname: node.name, userAccount: { keys }, ...networkOf(placement) },
    waitForIp: placement.address === DHCP ? { ipv4: true } : undefined,
  } satisfies proxmoxve.ContainerLegacyArgs;
}

export function vmDisks(placement: Placement): { storage: string; size: number }[] {
  const { disk, storage, disks = [] } = { ...DEFAULTS, ...placement };
  return [{ storage, size: disk }, ...disks.map((more) => ({ storage: more.storage ?? storage, size: more.size }))];
}

function vmArgs(node: NodeConfig, placement: Placement, image: Image): object {
  const { cores, memory, storage, bridge, vlan, devices, keys } = { ...DEFAULTS, ...placement };
  return {
    nodeName: placement.hypervisor,
    vmId: placement.id,
    name: node.name,
    operatingSystem: { type: "l26" },
    cpu: { cores, type: "x86-64-v2-AES" },
    memory: { dedicated: memory },
    disks: vmDisks(placement).map((each, index) => ({
      interface: `scsi${index}`,
      datastoreId: each.storage,
      size: each.size,
      discard: "on",
      importFrom: index === 0 ? image : undefined,
    })),
    // Declared, or it shows as a change. The q35 machine type lacks the default, ide3.
    cdrom: { fileId: "none", interface: "ide0" },
    hostpcis: devices?.map((id, index) => ({ device: `hostpci${index}`, ...(isPciId(id) ? { id } : { mapping: id }) })),
    networkDevices: [{ bridge, vlanId: vlan }],
    // Cloud images put their console there.
    serialDevices: [{ device: "socket" }],
    initialization: { datastoreId: storage, userAccount: { username: node.ssh.user, keys }, ...networkOf(placement) },
    // Only the guest agent can tell an address from DHCP, and waiting for one that the image lacks takes minutes.
    agent: { enabled: placement.address === DHCP },
    stopOnDestroy: true,
    // The provider would restart every changed VM at once, and none of them drained.
    rebootAfterUpdate: false,
  } satisfies proxmoxve.VmLegacyArgs;
}

export function withSecrets(raw: Record<string, unknown>): Record<string, unknown> {
  const marked = (key: string, value: unknown): unknown => {
    if (key === "password" || key === "environmentVariables") return pulumi.secret(value);
    return isMap(value) ? withSecrets(value) : value;
  };
  return Object.fromEntries(Object.entries(raw).map(([key, value]) => [key, marked(key, value)]));
}

export function machineArgs(node: NodeConfig, placement: Placement, image: Image): object {
  const ours = (placement.create === "vm" ? vmArgs : containerArgs)(node, placement, image);
  return mergeDeep(ours, withSecrets(placement.raw ?? {}));
}

/** What counts only when a machine is created, so that changing it must not replace one. */
const AT_CREATION = {
  container: ["operatingSystem", "initialization.userAccount"],
  vm: ["disks[0].importFrom", "initialization.userAccount"],
};

/** While one machine may be replaced, the others keep still: the same edit may be waiting to replace them too. */
export function changeOptions(
  { name, paused }: NodeConfig,
  type: "container" | "vm",
  replace: string | undefined,
): pulumi.CustomResourceOptions {
  // The provider reports a disk's speed limits as changed on every run.
  const always = type === "vm" ? ["disks[*].speed"] : [];
  // The id is fixed, so the old machine must go first.
  const options = { deleteBeforeReplace: true };
  const replaceOnChanges = [...AT_CREATION[type], ...(type === "vm" ? ["disks"] : [])];
  if (replace === name) return { ...options, ignoreChanges: always, replaceOnChanges };
  return {
    ...options,
    ignoreChanges: ["nodeName", ...AT_CREATION[type], ...always, ...(replace || paused ? ["*"] : [])],
  };
}
