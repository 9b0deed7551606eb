import * as pulumi from "@pulumi/pulumi";
import { createRequire } from "node:module";
import { describe, expect, test } from "vitest";
import { deploy } from "./mocks";

const KEY = "ssh-ed25519 AAAA me";
const TEMPLATE = "https://example.com/rockylinux-9.tar.xz";
const hypervisors = { pve1: { host: "root@192.0.2.2" }, pve2: { host: "192.0.2.3" } };

const poolOf = (role, count, proxmox) => ({ count, role, proxmox: { hypervisors: ["pve1", "pve2"], ...proxmox } });

const mixed = (proxmox = {}, machine = {}) => ({
  ssh: { user: "ops" },
  nodes: {
    metal: { host: "192.0.2.40", role: "agent" },
    old: { host: "192.0.2.41", role: "agent", proxmox: { hypervisor: "pve2", id: 141 } },
    vm: {
      role: "agent",
      proxmox: {
        create: "vm",
        hypervisor: "pve1",
        id: 300,
        address: "192.0.2.30/24",
        image: "https://example.com/noble.img?download",
        imageChecksum: "AB".repeat(32),
        disks: [{ size: 100, storage: "tank" }],
        devices: ["gpu"],
        ...machine,
      },
    },
  },
  proxmox: {
    hypervisors,
    ssh: { user: "admin", sudoPassword: "sudo-secret" },
    endpoint: "pve1.example.com",
    apiToken: "k3s@pve!up=token-secret",
    defaults: { image: TEMPLATE, keys: KEY, gateway: "192.0.2.1", vlan: 30, raw: { tags: ["k3s"] } },
    pools: {
      cp: poolOf("server", 3, {
        create: "container",
        firstId: 101,
        addresses: "192.0.2.11-192.0.2.19/24",
        disks: [{ size: 50, path: "/var/lib/rancher" }],
        raw: { cpu: { units: 200 }, initialization: { userAccount: { password: "root-secret" } } },
      }),
    },
    ...proxmox,
  },
});

const outputs = (kind) =>
  ({
    ProxmoxHypervisor: { hostKey: "ssh-ed25519 PVE" },
    ProxmoxInstance: { instance: "instance-id" },
    VmLegacy: { ipv4Addresses: [["127.0.0.1"], ["192.0.2.77"]] },
  })[kind];

const isSdkLoaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes("proxmoxve"));

// These come first, since the SDK stays loaded.
describe("a stack that creates no machine", () => {
  test("has no Proxmox resource without the section", async () => {
    const graph = await deploy();
    expect(graph.resources.filter(({ type }) => /proxmox/i.test(type))).toEqual([]);
    expect(isSdkLoaded()).toBe(false);
  });

  test("sets up a container that exists over SSH alone, between preflight and preparation", async () => {
    const prep = { sysctlMin: { "vm.max_map_count": 500000 }, sysctl: { "vm.swappiness": 1 }, modules: ["ip_vs"] };
    const cp1 = { host: "192.0.2.11", role: "server", proxmox: { hypervisor: "pve1", id: 101 } };
    const graph = await deploy({ prep, nodes: { cp1 }, proxmox: { hypervisors } }, { outputs });
    expect(isSdkLoaded()).toBe(false);

    const container = graph.one("ProxmoxContainer");
    expect(container.inputs).toMatchObject({
      vmId: 101,
      hypervisors: { pve1: { host: "192.0.2.2", user: "root", hostKey: "ssh-ed25519 PVE" }, pve2: {} },
      share: { floors: { "vm.max_map_count": "500000" }, modules: expect.arrayContaining(["overlay", "ip_vs"]) },
    });
    expect(container.inputs.share.exact).toEqual({});
    expect(container.inputs.share.floors).not.toHaveProperty(["net.core.somaxconn"]);
    expect(JSON.stringify(graph.one("Sysctls").inputs)).not.toMatch(/"(vm|fs|kernel)\./);
    expect(graph.waitsFor(graph.one("Roster"), graph.one("ProxmoxHypervisor", "pve2"))).toBe(true);
    expect(graph.waitsFor(container, graph.one("Roster"))).toBe(true);
    expect(graph.waitsFor(graph.one("Claim"), container)).toBe(true);
    expect(graph.one("Install").options.deletedwith).toBe("");
  });
});

describe("containers, a VM and bare metal in one cluster", () => {
  test("a container gets its settings, with raw arguments merged over them", async () => {
    const graph = await deploy(mixed(), { outputs });
    expect(isSdkLoaded()).toBe(true);
    expect(graph.one("ContainerLegacy", "cp-2").inputs).toEqual({
      nodeName: "pve2",
      vmId: 102,
      unprivileged: false,
      operatingSystem: { templateFileId: expect.stringMatching(/^k3s-pve2-\w+-id$/), type: "centos" },
      cpu: { cores: 2, units: 200 },
      memory: { dedicated: 4096, swap: 0 },
      disk: { datastoreId: "local-lvm", size: 20 },
      mountPoints: [{ volume: "local-lvm", size: "50G", path: "/var/lib/rancher", backup: true }],
      networkInterfaces: [{ name: "eth0", bridge: "vmbr0", vlanId: 30 }],
      initialization: {
        hostname: "cp-2",
        ipConfigs: [{ ipv4: { address: "192.0.2.12/24", gateway: "192.0.2.1" } }],
        userAccount: { keys: [KEY], password: "root-secret" },
      },
      tags: ["k3s"],
    });
    expect(graph.one("Claim", "cp-2").inputs.node).toMatchObject({
      instance: "instance-id",
      ssh: { host: "192.0.2.12", user: "root" },
    });
  });

  test("a VM imports its image, and gets no container set-up", async () => {
    const graph = await deploy(mixed(), { outputs });
    const image = graph.all("File").find(({ inputs }) => inputs.contentType === "import");
    expect(image.inputs).toMatchObject({
      fileName: expect.stringMatching(/-noble\.qcow2$/),
      checksum: "ab".repeat(32),
      checksumAlgorithm: "sha256",
      overwrite: false,
    });
    expect(graph.one("VmLegacy").inputs).toMatchObject({
      disks: [
        { interface: "scsi0", datastoreId: "local-lvm", size: 20, importFrom: `${image.name}-id` },
        { interface: "scsi1", datastoreId: "tank", size: 100 },
      ],
      hostpcis: [{ device: "hostpci0", mapping: "gpu" }],
      initialization: { userAccount: { username: "ops", keys: [KEY] } },
      agent: { enabled: false },
      rebootAfterUpdate: false,
    });
    const names = graph.all("ProxmoxContainer").map(({ name }) => name);
    expect(names.sort()).toEqual(["k3s-cp-1", "k3s-cp-2", "k3s-cp-3", "k3s-old"]);
  });

  test("an image is downloaded once for each hypervisor", async () => {
    const downloads = (await deploy(mixed(), { outputs })).all("File").filter(({ inputs }) => inputs.url === TEMPLATE);
    expect(downloads.map(({ inputs }) => inputs.nodeName).sort()).toEqual(["pve1", "pve2"]);
  });

  test("one up goes from the consent to the install, with server containers in turn", async () => {
    const graph = await deploy(mixed(), { outputs });
    const order = [
      graph.one("ProxmoxConsent"),
      graph.one("ContainerLegacy", "cp-1"),
      graph.one("ProxmoxBoot", "cp-1"),
      graph.one("ContainerLegacy", "cp-2"),
      graph.one("ProxmoxInstance", "cp-2"),
      graph.one("ProxmoxBoot", "cp-2"),
      graph.one("Roster"),
      graph.one("ProxmoxContainer", "cp-2"),
      graph.one("Claim", "cp-2"),
      graph.one("Install", "cp-2"),
    ];
    expect(order.slice(1).filter((later, index) => !graph.waitsFor(later, order[index]))).toEqual([]);
    expect(graph.waitsFor(graph.one("VmLegacy"), graph.one("ProxmoxBoot", "cp-1"))).toBe(false);
  });

  test("only machines that are deleted go untidied", async () => {
    const graph = await deploy(mixed(), { outputs });
    const deletedWith = (node) => {
      const prep = graph.one("NodePrep", node).options.deletedwith;
      expect(graph.one("K3sAgent", node).options.deletedwith).toBe(prep);
      return prep;
    };
    expect(["vm", "old", "metal"].map(deletedWith)).toEqual([graph.one("ProxmoxBoot", "vm").urn, "", ""]);
    expect(graph.one("ProxmoxContainer", "cp-1").options.deletedwith).toBe("");
  });

  test("every credential is a secret", async () => {
    const graph = await deploy(mixed(), { outputs });
    const inClear = (value, path, secrets) => {
      if (secrets.includes(path.slice(1))) return [];
      if (typeof value !== "object" || value === null) return /-secret$/.test(value) ? [path] : [];
      return Object.entries(value).flatMap(([key, item]) => inClear(item, `${path}.${key}`, secrets));
    };
    expect(graph.resources.flatMap(({ inputs, secrets }) => inClear(inputs, "", secrets))).toEqual([]);
    expect(graph.one("proxmoxve").secrets).toEqual(["apiToken"]);
    expect(graph.one("ProxmoxHypervisor", "pve1").secrets).toEqual(["hypervisor.ssh.sudoPassword"]);
    expect(graph.one("ProxmoxRetirement", "vm").options.additionalsecretoutputsList).toEqual(["peers"]);
  });

  test("an image, a key or a migration replaces nothing", async () => {
    const graph = await deploy(mixed(), { outputs });
    const ignored = (kind, name) => graph.one(kind, name).options.ignorechangesList;
    expect(ignored("ContainerLegacy", "cp-1").slice(0, 3)).toEqual([
      "nodeName",
      "operatingSystem",
      "initialization.userAccount",
    ]);
    expect(ignored("VmLegacy")).toEqual([
      "nodeName",
      "disks[0].importFrom",
      "initialization.userAccount",
      "disks[*].speed",
      "cpu.type",
    ]);
  });

  test("what restarts a container is changed by ProxmoxContainer and not by the provider, unless it is raw", async () => {
    const defaults = { ...mixed().proxmox.defaults, memory: 8192, dns: "192.0.2.53" };
    const args = mixed({ defaults });
    args.proxmox.pools.cp.proxmox.raw.devicePassthroughs = [];
    Object.assign(args.proxmox, { apiToken: undefined, password: "hidden" });
    const graph = await deploy(args, { outputs });
    expect(graph.one("ContainerLegacy", "cp-1").options.ignorechangesList.slice(3)).toEqual([
      "memory.dedicated",
      "initialization.dns",
      "networkInterfaces[0].bridge",
      "networkInterfaces[0].vlanId",
      "initialization.ipConfigs[0].ipv4.gateway",
    ]);
    expect(graph.one("ProxmoxContainer", "cp-1").inputs.__settings).toEqual({
      memory: 8192,
      dns: ["192.0.2.53"],
      link: { bridge: "vmbr0", vlan: 30 },
      gateway: "192.0.2.1",
    });
    expect(graph.one("ProxmoxContainer", "old").inputs.__settings).toBeUndefined();
    const held = await deploy(mixed({ defaults, replace: "cp-2" }), { outputs });
    expect(held.one("ProxmoxContainer", "cp-1").inputs.__settings).toBeUndefined();
  });

  test.each([
    ["Rocky-10-GenericCloud-Base.latest.x86_64.qcow2", "x86-64-v3"],
    ["CentOS-Stream-GenericCloud-x86_64-10-latest.x86_64.qcow2", "x86-64-v3"],
    ["rhel-10.0-x86_64-kvm.qcow2", "x86-64-v3"],
    ["AlmaLinux-10-GenericCloud-latest.x86_64_v2.qcow2", "x86-64-v2-AES"],
    ["AlmaLinux-8-GenericCloud-8.10-20240819.x86_64.qcow2", "x86-64-v2-AES"],
    ["ubuntu-25.10-server-cloudimg-amd64.img", "x86-64-v2-AES"],
  ])("a new VM from %s has the CPU %s", async (name, type) => {
    const vm = (await deploy(mixed({}, { image: `https://example.com/${name}` }), { outputs })).one("VmLegacy");
    expect(vm.inputs.cpu.type).toBe(type);
    // A later image must not take from a VM the CPU that its system needs.
    expect(vm.options.ignorechangesList).toContain("cpu.type");
  });

  test("consent frees one machine, and holds the others", async () => {
    const graph = await deploy(mixed({ replace: "cp-2" }), { outputs });
    expect(graph.one("ContainerLegacy", "cp-2").options).toMatchObject({
      ignorechangesList: [],
      deletebeforereplace: true,
    });
    expect(graph.one("ContainerLegacy", "cp-1").options.ignorechangesList).toContain("*");
    expect(graph.one("VmLegacy").options.ignorechangesList).toContain("*");
  });

  test("a server is awaited after a change that may restart it, also one that was held back", async () => {
    const settings = async (args) => (await deploy(args, { outputs })).one("ProxmoxBoot", "cp-1").inputs.settings;
    const withDefaults = (more) => mixed({ defaults: { ...mixed().proxmox.defaults, ...more } });
    const usual = await settings(mixed());
    expect(await settings(withDefaults({ keys: "ssh-ed25519 BBBB" }))).toBe(usual);
    expect(await settings(withDefaults({ memory: 8192 }))).not.toBe(usual);
    expect(await settings(mixed({ replace: "cp-2" }))).not.toBe(usual);
  });
});

describe("an address that is known only later", () => {
  test("from DHCP feeds the node", async () => {
    const graph = await deploy(mixed({}, { address: "dhcp" }), { outputs });
    expect(graph.one("VmLegacy").inputs.agent.enabled).toBe(true);
    expect(graph.one("VmLegacy").inputs.initialization.ipConfigs).toEqual([{ ipv4: { address: "dhcp" } }]);
    expect(graph.one("Roster").inputs.members.vm.ssh.host).toBe("192.0.2.77");
    expect(graph.one("Install", "vm").inputs.node.ssh.host).toBe("192.0.2.77");
  });

  test.each([
    [{ ipv4Addresses: [["127.0.0.1", "198.51.100.1"], ["192.0.2.77"]] }, "198.51.100.1"],
    [{ ipv4Addresses: [["127.0.0.1"], ["192.0.2.10", "192.0.2.77"]] }, "192.0.2.10"],
    [
      {
        networkDevices: [{ macAddress: "BC:24:11:00:00:01" }],
        macAddresses: ["00:00:00:00:00:00", "02:00:00:00:00:02", "bc:24:11:00:00:01"],
        ipv4Addresses: [["127.0.0.1"], ["10.42.0.1"], ["192.0.2.77"]],
      },
      undefined,
    ],
  ])("from DHCP is neither a VIP nor a pod link's, among %j", async (reported, vip) => {
    const graph = await deploy(
      { ...mixed({}, { address: "dhcp" }), network: { vip } },
      { outputs: (kind) => (kind === "VmLegacy" ? reported : outputs(kind)) },
    );
    expect(graph.one("Install", "vm").inputs.node.ssh.host).toBe("192.0.2.77");
  });

  test("from another resource feeds the machine and the node", async () => {
    const graph = await deploy(mixed({}, { address: pulumi.output("192.0.2.88/24") }), { outputs });
    expect(graph.one("VmLegacy").inputs.initialization.ipConfigs[0].ipv4.address).toBe("192.0.2.88/24");
    expect(graph.one("Claim", "vm").inputs.node.ssh.host).toBe("192.0.2.88");
  });

  test("leaves a preview whole", async () => {
    const graph = await deploy(mixed({}, { address: "dhcp" }), { preview: true });
    expect(graph.one("Claim", "vm").inputs.node.ssh.host).toBe(pulumi.runtime.unknownValue);
    expect(graph.all("Install")).toHaveLength(6);
  });
});
