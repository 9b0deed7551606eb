// Where a node lives on Proxmox VE, and the machine to create for it.
import ipaddr from "ipaddr.js";
import { isIP } from "node:net";
import * as z from "zod";
import { ipAddress } from "../addresses";
import {
  absolutePath,
  bool,
  choice,
  integer,
  later,
  line,
  listOf,
  mapOf,
  matching,
  option,
  section,
  text,
} from "../values";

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
    'must be a public key on one line, such as "ssh-ed25519 AAAA…"',
  );

const disk = section({
  size: option(gigabytes, "refused", "The disk's size in GB."),
  storage: option(
    storage.optional(),
    "refused",
    "The Proxmox storage for the disk. The default is the machine's `storage`.",
  ),
  path: option(absolutePath.optional(), "refused", "The mount point in a container. A VM gets a blank disk."),
});

/** All optional, because they are merged: a node's or a pool's over `proxmox.defaults`. */
export const machineSettings = {
  image: option(
    matching(
      /^(?:https?:\/\/\S+|[a-z][\w.-]*:(?:vztmpl|import)\/\S+)$/i,
      "a URL, or a volume such as local:vztmpl/debian-13.tar.zst or local:import/debian-13.qcow2",
    ).optional(),
    "free",
    "A container template or a cloud image: a URL, or an existing Proxmox volume. A change affects only new machines.",
  ),
  imageChecksum: option(
    matching(/^(?:[\da-f]{64}){1,2}$/i, "a SHA-256 or SHA-512 sum").optional(),
    "free",
    "The SHA-256 or SHA-512 checksum of the downloaded image.",
  ),
  imageStorage: option(
    storage.optional(),
    "free",
    "The Proxmox storage that the image is downloaded to. The default is `local`.",
  ),
  distribution: option(
    choice(DISTRIBUTIONS).optional(),
    "free",
    "Tells Proxmox how to set up a container's network. By default, it is detected from the image's name.",
  ),
  unprivileged: option(
    bool.optional(),
    "refused",
    "Creates an unprivileged container, which runs in a user namespace. By default, containers are privileged.",
  ),
  cores: option(integer(1, 1024).optional(), "free", "The number of CPU cores. The default is 2."),
  memory: option(integer(256, 2 ** 24).optional(), "restarts", "The memory in MB. The default is 4096."),
  disk: option(gigabytes.optional(), "free", "The size of the root disk in GB. It can only grow. The default is 20."),
  storage: option(storage.optional(), "refused", "The Proxmox storage for disks. The default is `local-lvm`."),
  disks: option(listOf(disk).optional(), "refused", "Additional disks."),
  devices: option(
    listOf(line).optional(),
    "restarts",
    "Devices to pass through: paths under /dev for a container, or PCI ids or PCI mapping names for a VM.",
  ),
  bridge: option(
    matching(/^[\w.-]{1,15}$/, "a bridge").optional(),
    "restarts",
    "The network bridge. The default is `vmbr0`.",
  ),
  vlan: option(integer(1, 4094).optional(), "restarts", "The VLAN tag."),
  gateway: option(ipAddress.optional(), "restarts", "The default gateway of a machine with a static address."),
  dns: option(listOf(ipAddress).optional(), "restarts", "The DNS servers. The default is the hypervisor's."),
  keys: option(
    listOf(later(publicKey)).optional(),
    "free",
    "Public SSH keys that may log in. A change affects only new machines.",
  ),
  raw: option(
    mapOf(z.string(), z.unknown()).optional(),
    "restarts",
    "Arguments of the provider's `ContainerLegacy` or `VmLegacy`, which override the generated ones. Maps are merged, and lists are replaced.",
  ),
};

const placement = section(
  {
    hypervisor: option(
      hypervisorName,
      "free",
      "The Proxmox node that runs the machine, or that ran it before a migration.",
    ),
    id: option(guestId, "refused", "The id of the container or VM."),
    create: option(
      machineType.optional(),
      "refused",
      "Creates a `container` or a `vm`. If it is not set, the node is an existing container.",
    ),
    address: option(
      later(address).optional(),
      "refused",
      "A new machine's address, such as `192.0.2.11/24`, or `dhcp`.",
    ),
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

export const isUrl = (image: string): boolean => /^https?:\/\//i.test(image);

export function fileNameOf(image: string): string {
  return image.replace(/[?#].*/, "").replace(/.*\//, "");
}

export const IMAGE_ENDINGS = { container: /\.tar\.(gz|xz|zst)$/, vm: /\.(qcow2|raw|vmdk|img)$/ };

export function distributionOf({ distribution, image = "" }: Placement): Placement["distribution"] {
  const name = fileNameOf(image)
    .toLowerCase()
    .replace(/^(alma|rocky)/, "centos");
  return distribution ?? DISTRIBUTIONS.find((known) => name.startsWith(known));
}
