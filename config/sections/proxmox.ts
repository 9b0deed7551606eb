// Where a node lives on Proxmox VE, and the machine to create for it.
import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import * as z from "zod";
import { ipAddress } from "../addresses";
import { absolutePath, bool, choice, integer, later, line, listOf, mapOf } from "../values";
import { matching, option, section, text } from "../values";

export const DHCP = "dhcp";

export const hypervisorName = matching(/^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/i, "the name of a Proxmox node");
export const guestId = integer(100, 999_999_999);
export const machineType = choice(["container", "vm"], { lxc: "container", ct: "container", qemu: "vm" });

export const DISTRIBUTIONS = ["archlinux", "centos", "debian", "fedora", "opensuse", "ubuntu"] as const;

export function isInterfaceAddress(value: string): boolean {
  return isIP(value.split("/")[0] ?? "") !== 0 && ipaddr.isValidCIDR(value);
}

export const isPciId = (device: string): boolean => /^(?:[\da-f]{4}:)?[\da-f]{2}:[\da-f]{2}(?:\.\d)?$/i.test(device);

const address = text
  .transform((value) => value.trim().toLowerCase())
  .refine(
    (value) => value === DHCP || isInterfaceAddress(value),
    "must be dhcp, or an address with its prefix length such as 192.0.2.11/24",
  );

const storage = matching(/^[a-z][\w.-]*$/i, "the name of a Proxmox storage");
const gigabytes = integer(1, 1_000_000);

const publicKey = text
  .transform((key) => key.trim())
  .refine(
    (key) => /^(?:ssh|ecdsa|sk)-\S+ [A-Za-z0-9+/]+=*(?: .*)?$/.test(key),
    'must be the one line of a public key, such as "ssh-ed25519 AAAA…"',
  );

const disk = section({
  size: option(gigabytes, "refused", "In GB."),
  storage: option(storage.optional(), "refused", "Unset, it is the machine's `storage`."),
  path: option(absolutePath.optional(), "refused", "Where a container mounts it. A VM gets a blank disk."),
});

/** All optional, because they are merged: a node's or a pool's over `proxmox.defaults`. */
export const machineSettings = {
  image: option(
    matching(
      /^(?:https?:\/\/\S+|[a-z][\w.-]*:(?:vztmpl|import)\/\S+)$/i,
      "a URL, or a volume such as local:vztmpl/debian-13.tar.zst or local:import/debian-13.qcow2",
    ).optional(),
    "free",
    "A container template or a cloud image: a URL, or a volume that is there. Only new machines get a changed one.",
  ),
  imageChecksum: option(
    matching(/^(?:[\da-f]{64}){1,2}$/i, "a SHA-256 or SHA-512 sum").optional(),
    "free",
    "The SHA-256 or SHA-512 sum of the download.",
  ),
  imageStorage: option(storage.optional(), "free", "Where the image is downloaded to. Unset, `local`."),
  distribution: option(
    choice(DISTRIBUTIONS).optional(),
    "free",
    "How Proxmox sets up a container's network. Unset, it follows from the image's name.",
  ),
  unprivileged: option(bool.optional(), "refused", "Runs a container in a user namespace. Unset, it is privileged."),
  cores: option(integer(1, 1024).optional(), "free", "Unset, 2."),
  memory: option(integer(256, 2 ** 24).optional(), "restarts", "In MB. Unset, 4096."),
  disk: option(gigabytes.optional(), "free", "The root disk in GB, which can only grow. Unset, 20."),
  storage: option(storage.optional(), "refused", "Where disks are kept. Unset, `local-lvm`."),
  disks: option(listOf(disk).optional(), "refused", "More disks."),
  devices: option(
    listOf(line).optional(),
    "restarts",
    "For a container, paths under /dev. For a VM, PCI ids or names of PCI mappings.",
  ),
  bridge: option(matching(/^[\w.-]{1,15}$/, "a bridge").optional(), "restarts", "Unset, `vmbr0`."),
  vlan: option(integer(1, 4094).optional(), "restarts", "The VLAN tag."),
  gateway: option(ipAddress.optional(), "restarts", "The default route of a machine with a fixed address."),
  dns: option(listOf(ipAddress).optional(), "restarts", "Name servers. Unset, they are the hypervisor's."),
  keys: option(
    listOf(later(publicKey)).optional(),
    "free",
    "Public SSH keys that may log in. Only new machines get changed ones.",
  ),
  raw: option(
    mapOf(z.string(), z.unknown()).optional(),
    "restarts",
    "Arguments of the provider's `ContainerLegacy` or `VmLegacy`, merged over ours. A list replaces ours.",
  ),
};

const placement = section(
  {
    hypervisor: option(hypervisorName, "free", "The Proxmox node that holds the machine, or held it at first."),
    id: option(guestId, "refused", "The id of the container or VM."),
    create: option(
      machineType.optional(),
      "refused",
      "Creates a `container` or a `vm`. Unset, the node is a container that exists.",
    ),
    address: option(later(address).optional(), "refused", "A new machine's address, as `192.0.2.11/24`, or `dhcp`."),
    ...machineSettings,
  },
  { vmid: "use id", ctid: "use id", node: "use hypervisor" },
);

/** `pool` is set for the members of one. */
export type Placement = z.output<typeof placement> & { pool?: string };

export const nodeProxmoxFields = {
  proxmox: option(
    (placement as z.ZodType<Placement, z.input<typeof placement>>).optional(),
    "free",
    "The node's container on Proxmox VE, or the machine to create for it.",
  ),
};
