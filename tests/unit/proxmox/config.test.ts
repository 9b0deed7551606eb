import { describe, expect, test } from "vitest";
import { parseCluster } from "../../../config/parse";
import { parseRange } from "../../../config/sections/proxmox-pools";
import { machineDeletions } from "../../../providers/resources/roster";

const api = {
  hypervisors: { pve1: { host: "192.0.2.2" }, pve2: { host: "192.0.2.3" } },
  endpoint: "pve1.example.com",
  apiToken: "root@pam!k3s=hidden",
  defaults: { image: "local:vztmpl/debian-13.tar.zst", keys: "ssh-ed25519 AAAA me" },
};
const container = { create: "container", hypervisor: "pve1", id: 101, address: "192.0.2.11/24" };
const vm = { ...container, create: "vm", image: "https://example.com/noble.img" };
const pool = (count, more = {}) => ({
  count,
  role: "agent",
  proxmox: {
    create: "lxc",
    hypervisors: ["pve1", "pve2"],
    firstId: 201,
    addresses: "192.0.2.20-192.0.2.22/24",
    ...more,
  },
});

const parse = (placement, proxmox = {}, node = {}) =>
  parseCluster({
    version: "1.34.3",
    ssh: { user: "ops" },
    nodes: { cp1: { role: "server", proxmox: placement, ...node } },
    proxmox: { ...api, ...proxmox },
  });

describe("machines", () => {
  test("a pool becomes nodes, spread over its hypervisors", () => {
    const { nodes } = parse(container, { pools: { w: pool(3, { cores: 8 }) } });
    const summary = nodes.map(({ name, ssh, proxmox }) => [
      name,
      ssh.host,
      proxmox.hypervisor,
      proxmox.id,
      proxmox.cores,
    ]);
    expect(summary).toEqual([
      ["cp1", "192.0.2.11", "pve1", 101, undefined],
      ["w-1", "192.0.2.20", "pve1", 201, 8],
      ["w-2", "192.0.2.21", "pve2", 202, 8],
      ["w-3", "192.0.2.22", "pve1", 203, 8],
    ]);
  });

  test("a new container is entered as root, and a new VM as the cluster's user", () => {
    expect([container, vm].map((placement) => parse(placement).nodes[0].ssh.user)).toEqual(["root", "ops"]);
  });

  test.each(["pve1.example.com", "pve1.example.com:8006", "https://pve1.example.com:8006/api2/json"])(
    "%s is the same endpoint",
    (endpoint) => expect(parse(vm, { endpoint }).proxmox.endpoint).toBe("https://pve1.example.com:8006/"),
  );

  test("a range counts across bytes, in both families", () => {
    expect(parseRange("10.0.0.255 - 10.0.1.9/16").at(1)).toBe("10.0.1.0/16");
    expect(parseRange("fd00::ff-fd00::1ff/64").at(1)).toBe("fd00::100/64");
  });

  test.each(["10.0.0.9-10.0.0.1/24", "10.0.0.1-10.0.1.1/24", "10.0.0.1-fd00::1/24", "10.0.0.1-9/24", "10.0.0.1/24"])(
    "%s is no range",
    (range) => expect(parseRange(range)).toBeUndefined(),
  );
});

describe("what only root@pam may set", () => {
  const cases = [
    [{ ...container, unprivileged: true }, "unprivileged"],
    [{ ...container, devices: "/dev/dri/card0" }, "devices"],
    [{ ...container, raw: { features: { nesting: true } } }, "raw"],
    [{ ...container, raw: { mountPoints: [{ volume: "/tank", path: "/data" }] } }, "raw"],
    [{ ...vm, devices: "0000:01:00.0" }, "devices"],
  ];
  const withPassword = { apiToken: undefined, password: "hidden" };

  test.each(cases)("%j needs root's password", (placement, key) => {
    expect(() => parse(placement)).toThrow(new RegExp(`proxmox.${key}.* only for root@pam and not for any API token`));
    expect(() => parse(placement, { ...withPassword, username: "ops@pve" })).toThrow("not for ops@pve");
    expect(() => parse(placement, withPassword)).not.toThrow();
  });

  test("a token is enough for a mapped device, and for nesting alone", () => {
    expect(() => parse({ ...vm, devices: "gpu" })).not.toThrow();
    expect(() => parse({ ...container, unprivileged: true, raw: { features: { keyctl: false } } })).not.toThrow();
  });
});

describe("mistakes", () => {
  test.each([
    [{ ...container, hypervisor: "pve-1" }, {}, 'did you mean "pve1"'],
    [{ hypervisor: "pve1", id: 101, cores: 4 }, {}, "is only for a machine that the stack creates"],
    [{ ...container, address: "192.0.2.11" }, {}, "with its prefix length"],
    [{ ...container, address: undefined }, {}, "is required: an address"],
    [{ ...container, gateway: "198.51.100.1" }, {}, "is not in the network"],
    [{ ...container, image: "https://example.com/rootfs.tar.xz" }, {}, "cannot be detected from the image's name"],
    [{ ...container, disks: [{ size: 10 }] }, {}, "needs a path"],
    [{ ...container, keys: "~/.ssh/id_ed25519.pub" }, {}, "a public key on one line"],
    [{ ...container, raw: { vmId: 5 } }, {}, "use hypervisor and id"],
    [{ ...vm, image: "https://example.com/disk.qcow2.xz" }, {}, "uncompressed"],
    [container, { defaults: {} }, "here or in k3s:proxmox.defaults"],
    [container, { apiToken: undefined }, "unless you set password"],
    [container, { password: "hidden" }, "remove one"],
    [container, { pools: { w: pool(4) } }, "has 3 addresses for 4 nodes"],
    [container, { pools: { w: pool(2, { firstId: 100 }) } }, "gives w-2 the id 101, which cp1 already has"],
    [container, { replace: "cp1" }, "names the only server"],
    [container, { replace: "cp2" }, "not a node whose machine this stack creates"],
  ])("%j with %j: %s", (placement, proxmox, message) => expect(() => parse(placement, proxmox)).toThrow(message));

  test("a pool may not make a node that is listed", () => {
    const nodes = { "w-1": { host: "192.0.2.11", role: "server" } };
    const proxmox = { ...api, pools: { w: pool(1) } };
    expect(() => parseCluster({ version: "1.34.3", nodes, proxmox })).toThrow("which k3s:nodes also lists");
  });

  test("the user's feature gates add to the one for a user namespace", () => {
    const config = { "kubelet-arg": "feature-gates=Other=true" };
    expect(() =>
      parse({ ...container, unprivileged: true }, { apiToken: undefined, password: "hidden" }, { config }),
    ).not.toThrow();
  });

  test("a token may switch off cloud-init's package upgrade", () => {
    expect(() => parse({ ...vm, raw: { initialization: { upgrade: false } } })).not.toThrow();
  });

  test("a malformed token is not repeated", () => {
    expect(() => parse(vm, { apiToken: "hidden" })).toThrow(/^(?!.*hidden).*user@realm!name=secret/s);
  });
});

describe("deleting a machine", () => {
  const reasons = (before, after, deleteMachines = []) =>
    machineDeletions({ members: before }, { members: after }, deleteMachines).map(({ reason }) => reason);
  const created = { instance: "first" };

  test("needs consent that names its node", () => {
    expect(reasons({ a: created, b: created, c: {} }, {}, ["a"])).toEqual([expect.stringContaining("list b in")]);
  });

  test("is refused while its node stays, as is a second machine for one node", () => {
    expect(reasons({ a: created, b: {} }, { a: {}, b: created }, ["a", "b"])).toHaveLength(2);
  });

  test("is not what a first run or a replacement does", () => {
    expect([...reasons(undefined, { a: created }), ...reasons({ a: created }, { a: { instance: "new" } })]).toEqual([]);
  });
});
