// From a node's settings to the provider's arguments.
import type * as proxmoxve from "@pulumi/proxmoxve";
import * as pulumi from "@pulumi/pulumi";
import { familyOf } from "../../config/addresses";
import type { NodeConfig } from "../../config/cluster";
import type { Placement } from "../../config/sections/proxmox";
import { DHCP, distributionOf, fileNameOf, isPciId } from "../../config/sections/proxmox";
import { mergeDeep } from "../../config/sections/proxmox-pools";
import { isMap } from "../../config/values";
import type { ContainerSettings } from "../../providers/host/proxmox/settings";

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

/** RHEL 10 and its rebuilds do not boot on less than x86-64-v3, but for a build that says v2 in its name. */
function needsV3({ image = "" }: Placement): boolean {
  const name = fileNameOf(image);
  return /^(rhel|rocky|alma|centos|ol)\D*10(?!\d)/i.test(name.replace(/-x86_64-/, "-")) && !/x86_64_v2/.test(name);
}

function vmArgs(node: NodeConfig, placement: Placement, image: Image): object {
  const { cores, memory, storage, bridge, vlan, devices, keys } = { ...DEFAULTS, ...placement };
  return {
    nodeName: placement.hypervisor,
    vmId: placement.id,
    name: node.name,
    operatingSystem: { type: "l26" },
    cpu: { cores, type: needsV3(placement) ? "x86-64-v3" : "x86-64-v2-AES" },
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

/** What `ProxmoxContainer` changes itself, drained and in turn, and the provider's arguments for it. `raw` stays the provider's. */
export function drainedSettings(placement: Placement): { settings: ContainerSettings; paths: string[] } {
  const {
    memory,
    bridge,
    vlan,
    address,
    gateway = "",
    dns = [],
    devices = [],
    raw = {},
  } = { ...DEFAULTS, ...placement };
  const initialization = isMap(raw.initialization) ? raw.initialization : {};
  const family = typeof address === "string" && address !== DHCP && familyOf(address);
  const parts: [isRaw: unknown, settings: ContainerSettings, paths: string[]][] = [
    [raw.memory, { memory }, ["memory.dedicated"]],
    [initialization.dns, { dns }, ["initialization.dns"]],
    [
      raw.networkInterfaces,
      { link: { bridge, ...(vlan && { vlan }) } },
      ["networkInterfaces[0].bridge", "networkInterfaces[0].vlanId"],
    ],
    [initialization.ipConfigs ?? !family, { gateway }, [`initialization.ipConfigs[0].ipv${family}.gateway`]],
    [raw.devicePassthroughs, { devices }, ["devicePassthroughs"]],
  ];
  const ours = parts.filter(([isRaw]) => !isRaw);
  return {
    settings: ours.reduce<ContainerSettings>((all, [, settings]) => ({ ...all, ...settings }), {}),
    paths: ours.flatMap(([, , paths]) => paths),
  };
}

/** The provider applies these to a new machine only. */
function laterChanges(placement: Placement, type: "container" | "vm"): string[] {
  if (type === "container") return drainedSettings(placement).paths;
  // It follows from the image, and a new image is for new machines.
  return isMap(placement.raw?.cpu) && placement.raw.cpu.type ? [] : ["cpu.type"];
}

/** What counts only when a machine is created, so that changing it must not replace one. */
const AT_CREATION = {
  container: ["operatingSystem", "initialization.userAccount"],
  vm: ["disks[0].importFrom", "initialization.userAccount"],
};

/** While one machine may be replaced, the others keep still: the same edit may be waiting to replace them too. */
export function changeOptions(
  { name, paused, proxmox }: NodeConfig,
  type: "container" | "vm",
  replace: string | undefined,
): pulumi.CustomResourceOptions {
  // The provider reports a disk's speed limits as changed on every run.
  const always = type === "vm" ? ["disks[*].speed"] : [];
  // The id is fixed, so the old machine must go first.
  const options = { deleteBeforeReplace: true };
  const replaceOnChanges = [...AT_CREATION[type], ...(type === "vm" ? ["disks"] : [])];
  if (replace === name) return { ...options, ignoreChanges: always, replaceOnChanges };
  const held = replace || paused ? ["*"] : laterChanges(proxmox as Placement, type);
  return { ...options, ignoreChanges: ["nodeName", ...AT_CREATION[type], ...always, ...held] };
}
