import { familyOf, overlap } from "../addresses";
import type { ClusterConfig, NodeConfig } from "../cluster";
import { serversOf } from "../cluster";
import type { Path, Problem } from "../problems";
import { nodeName } from "../sections/node";
import type { Placement } from "../sections/proxmox";
import { DHCP, distributionOf, fileNameOf, IMAGE_ENDINGS, isPciId, machineSettings } from "../sections/proxmox";
import type { ProxmoxConfig } from "../sections/proxmox-pools";
import { memberName, parseRange } from "../sections/proxmox-pools";
import { didYouMean, isMap } from "../values";

type Placed = NodeConfig & { proxmox: Placement };

/** By key: what is wrong with it, if anything. */
type Findings = Record<string, string | false | undefined>;

function problemsAt(path: Path, findings: Findings): Problem[] {
  return Object.entries(findings).flatMap(([key, message]) => (message ? { path: [...path, key], message } : []));
}

function pathOf({ name, proxmox: { pool } }: Placed): Path {
  return pool ? ["proxmox", "pools", pool, "proxmox"] : ["nodes", name, "proxmox"];
}

const REQUIRED = "is required, here or in k3s:proxmox.defaults";

function ofExisting(placement: Placement): Findings {
  const given = ["address", ...Object.keys(machineSettings)].filter((key) => key in placement);
  return Object.fromEntries(
    given.map((key) => [key, "is only for a machine that the stack creates; remove it, or set create"]),
  );
}

function gatewayProblem({ address, gateway }: Placement): string | false {
  if (!gateway || typeof address !== "string" || address === DHCP) return false;
  // An IPv6 router is usually named by its link-local address.
  const fits = familyOf(address) === 4 ? overlap(address, gateway) : familyOf(gateway) === 6;
  return !fits && `${gateway} is not in the network of the machine's address`;
}

function ofNew(placement: Placement, type: "container" | "vm"): Findings {
  const { image, keys = [], disks = [], devices = [], address, raw = {} } = placement;
  const isContainer = type === "container";
  const expected = isContainer
    ? "a container template (.tar.gz, .tar.xz or .tar.zst)"
    : "an uncompressed cloud image (.qcow2, .img, .raw or .vmdk)";
  return {
    image: image ? !IMAGE_ENDINGS[type].test(fileNameOf(image)) && `must be ${expected}` : !raw.clone && REQUIRED,
    distribution:
      isContainer &&
      image &&
      !distributionOf(placement) &&
      "is required, because it cannot be detected from the image's name",
    address: address === undefined && "is required: an address such as 192.0.2.11/24, or dhcp",
    gateway: gatewayProblem(placement),
    keys: keys.length === 0 && `${REQUIRED}: the public key of the SSH login in k3s:ssh`,
    disks:
      disks.some(({ path }) => (path !== undefined) !== isContainer) &&
      (isContainer
        ? "needs a path for each disk of a container"
        : "cannot have a path for a VM, which gets blank disks; remove the path"),
    devices:
      devices.some((device) => device.startsWith("/dev/") !== isContainer) &&
      (isContainer ? "must be paths under /dev for a container" : "must be PCI ids or names of mappings for a VM"),
    raw: ("nodeName" in raw || "vmId" in raw) && "must not set nodeName or vmId; use hypervisor and id",
  };
}

/** What Proxmox lets only the user `root@pam` set, by the key that asks for it. */
function reservedForRoot({ create, unprivileged, devices = [], raw = {} }: Placement): Findings {
  const anyOf = (list: unknown, test: (item: Record<string, unknown>) => unknown): boolean =>
    Array.isArray(list) && list.filter(isMap).some(test);
  const features = isMap(raw.features) ? raw.features : {};
  const isContainer = create === "container";
  const ofRaw = {
    features: Object.entries(features).some(([name, on]) => on && !(unprivileged && name === "nesting")),
    mountPoints: anyOf(raw.mountPoints, ({ volume }) => typeof volume === "string" && volume.startsWith("/")),
    devicePassthroughs: raw.devicePassthroughs,
    hookScriptFileId: raw.hookScriptFileId,
    hostpcis: anyOf(raw.hostpcis, ({ id }) => id),
    usbs: anyOf(raw.usbs, ({ host }) => host && host !== "spice"),
  };
  const asked = Object.entries(ofRaw).flatMap(([key, isAsked]) => (isAsked ? key : []));
  return {
    unprivileged: isContainer && unprivileged && features.keyctl !== false && "turns on the keyctl feature",
    devices: devices.some((device) => isContainer || isPciId(device)) && "passes a host device through",
    raw: asked.length > 0 && `sets ${asked.join(" and ")}`,
  };
}

function checkRights(node: Placed, { apiToken, password, username }: ProxmoxConfig): Problem[] {
  if (!apiToken && (!password || username === "root@pam")) return [];
  const who = apiToken ? "any API token, even root's" : username;
  return problemsAt(pathOf(node), reservedForRoot(node.proxmox)).map(({ path, message }) => ({
    path,
    message: `${message}, which Proxmox allows only for root@pam and not for ${who}; log in as root@pam with k3s:proxmox.password`,
  }));
}

function checkNode(node: Placed, proxmox: ProxmoxConfig | undefined): Problem[] {
  const { create, hypervisor, pool } = node.proxmox;
  const listed = Object.keys(proxmox?.hypervisors ?? {});
  const unlisted =
    create !== "vm" &&
    !listed.includes(hypervisor) &&
    `${hypervisor} is not in k3s:proxmox.hypervisors, which needs its SSH address to set up containers${didYouMean(hypervisor, listed) || "; add it there"}`;
  return [
    ...problemsAt(pathOf(node), {
      [pool ? "hypervisors" : "hypervisor"]: unlisted,
      ...(create ? ofNew(node.proxmox, create) : ofExisting(node.proxmox)),
    }),
    ...(create && proxmox ? checkRights(node, proxmox) : []),
  ];
}

/** Separate hosts number their guests separately, but all that one API creates share one series. */
function checkIds(nodes: Placed[]): Problem[] {
  const clash = (a: Placement, b: Placement): boolean => a.hypervisor === b.hypervisor || Boolean(a.create && b.create);
  return [...Map.groupBy(nodes, (node) => node.proxmox.id)].flatMap(([id, sharing]) =>
    sharing.flatMap((node, index) => {
      const other = sharing.slice(0, index).find((earlier) => clash(earlier.proxmox, node.proxmox));
      const key = node.proxmox.pool ? "firstId" : "id";
      return problemsAt(pathOf(node), {
        [key]: other && `gives ${node.name} the id ${id}, which ${other.name} already has`,
      });
    }),
  );
}

function checkApi(proxmox: ProxmoxConfig | undefined): Problem[] {
  const { endpoint, apiToken, password } = proxmox ?? {};
  return problemsAt(["proxmox"], {
    endpoint: !endpoint && "is required to create machines",
    apiToken: !apiToken && !password && "is required to create machines, unless you set password",
    password: apiToken && password && "cannot be used together with apiToken; remove one",
  });
}

function checkPools({ proxmox, nodes }: ClusterConfig): Problem[] {
  const listed = new Set(nodes.filter((node) => !node.proxmox?.pool).map((node) => node.name));
  return Object.entries(proxmox?.pools ?? {}).flatMap(([name, { count, proxmox: machines }]) => {
    const members = Array.from({ length: count }, (_, index) => memberName(name, index));
    const size = parseRange(machines.addresses)?.size ?? count;
    const taken = members.find((member) => listed.has(member));
    const tooLong = !members.every((member) => nodeName.safeParse(member).success);
    return [
      ...problemsAt(["proxmox", "pools"], {
        [name]: taken
          ? `creates the node ${taken}, which k3s:nodes also lists; rename one`
          : tooLong && "makes node names longer than 63 characters; shorten it",
      }),
      ...problemsAt(["proxmox", "pools", name, "proxmox"], {
        addresses: size < count && `has ${size} addresses for ${count} nodes; use a larger range`,
      }),
    ];
  });
}

function checkReplace(cluster: ClusterConfig, created: Placed[]): Problem[] {
  const name = cluster.proxmox?.replace;
  if (name === undefined) return [];
  const node = created.find((candidate) => candidate.name === name);
  const others = serversOf(cluster).filter((server) => server.name !== name && !server.paused);
  const refuse = (message: string): Problem[] => [{ path: ["proxmox", "replace"], message }];
  if (!node) return refuse(`names ${name}, which is not a node whose machine this stack creates`);
  if (node.paused) return refuse(`names ${name}, which is paused and cannot be drained; remove paused first`);
  return others.length > 0 ? [] : refuse(`names the only server, so the cluster would be lost; add servers first`);
}

export function checkProxmox(cluster: ClusterConfig): Problem[] {
  const placed = cluster.nodes.filter((node): node is Placed => node.proxmox !== undefined);
  const created = placed.filter((node) => node.proxmox.create);
  const problems = [
    ...(created.length > 0 ? checkApi(cluster.proxmox) : []),
    ...checkPools(cluster),
    ...placed.flatMap((node) => checkNode(node, cluster.proxmox)),
    ...checkIds(placed),
    ...checkReplace(cluster, created),
  ];
  // A pool's mistake is found once for each of its members.
  return [...new Map(problems.map((problem) => [JSON.stringify(problem), problem])).values()];
}
