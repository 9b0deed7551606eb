import { describe, expect, test } from "vitest";
import { rcLocalPath } from "../../../providers/host/os/systemd";
import { checkSources } from "../../../providers/host/prep/firewall";
import { firewalldKind, firewalldRule } from "../../../providers/host/prep/firewall/firewalld";
import { rulesOf } from "../../../providers/host/prep/firewall/rules";
import { parseMounts, sharedRootKind } from "../../../providers/host/prep/guest";
import { selinux } from "../../../providers/host/prep/system";
import { backendKind, iptables, parseAlternatives } from "../../../providers/host/prep/system/iptables";
import { moduleItems } from "../../../providers/host/prep/system/modules";
import { networkManager } from "../../../providers/host/prep/system/network-manager";
import { raspberryPi } from "../../../providers/host/prep/system/raspberry-pi";
import { rebootIfNeeded } from "../../../providers/procedures/node/reboot";
import { recordedMachine, wantsOf } from "./recorded-machine";

const wants = async (subject, machine, inputs = {}) => wantsOf(await subject.wanted(recordedMachine(machine), inputs));

describe("iptables", () => {
  const bundled = { "flags/iptables": { "prefer-bundled-bin": true } };

  test.each([
    ["iptables v1.8.0 (nf_tables)", bundled],
    ["iptables v1.8.4 (nf_tables)", bundled],
    ["iptables v1.8.5 (nf_tables)", {}],
    ["iptables v1.8.10 (nf_tables)", {}],
    ["", {}],
  ])("%j asks for %j", async (version, flags) => {
    expect(await wants(iptables, { survey: ["", "", version] })).toEqual(flags);
  });

  const RED_HAT = `iptables - status is manual.
 link currently points to /usr/sbin/iptables-nft
/usr/sbin/iptables-nft - priority 10
 follower ip6tables: /usr/sbin/ip6tables-nft
/usr/sbin/iptables-legacy - priority 10
Current \`best' version is /usr/sbin/iptables-nft.`;

  test("a backend that was chosen by hand is chosen again on undo", () => {
    const found = parseAlternatives(RED_HAT);
    const { script, saved } = backendKind.change("iptables", "legacy", found);
    expect(String(script)).toBe("update-alternatives --set iptables /usr/sbin/iptables-legacy");
    const undo = backendKind.undo("iptables", { ...found, current: "/usr/sbin/iptables-legacy" }, saved);
    expect(String(undo.script)).toBe("update-alternatives --set iptables /usr/sbin/iptables-nft");
  });

  test("a machine without alternatives passes if it has the backend, and is refused if not", async () => {
    const machine = { survey: ["", "", "iptables v1.8.11 (nf_tables)"], answers: { "--display": 127 } };
    expect(await wants(iptables, machine, { iptables: "nft" })).toEqual({});
    expect(await wants(iptables, machine, { iptables: "legacy" })).toHaveProperty("iptables", "legacy");
    expect(String(backendKind.change("iptables", "legacy", parseAlternatives("")).script)).toMatch(
      /offers no iptables-legacy.*exit 1/,
    );
  });
});

test("firewall sources must hold each of the node's addresses", () => {
  const check = (...sources) => checkSources("node1", ["192.0.2.11", "fd00::11"], sources);
  expect(() => check("192.0.2.0/24", "fd00::/64")).not.toThrow();
  expect(() => check("192.0.3.0/24", "fd00::/64")).toThrow("leaves out the node's own address 192.0.2.11.");
});

describe("firewalld", () => {
  test("gets ports in the node's zone, and the cluster's ranges as trusted", () => {
    const wanted = {
      open: ["6443/tcp"],
      internal: ["2379-2380/tcp"],
      sources: ["fd00:0::/64"],
      trusted: ["10.42.0.0/16"],
    };
    expect(rulesOf(wanted).map((rule) => firewalldRule(rule, "public").id)).toEqual([
      "public port=6443/tcp",
      'public rich-rule=rule family="ipv6" source address="fd00::/64" port port="2379-2380" protocol="tcp" accept',
      "trusted source=10.42.0.0/16",
    ]);
  });

  test("only the layer that lacks a rule gets it and loses it again, also while firewalld is stopped", async () => {
    const id = "public port=6443/tcp";
    const observe = (answers) => firewalldKind.observe(recordedMachine({ answers }), id, {});
    const { script, saved } = firewalldKind.change(id, null, await observe({ "--permanent": 1, "--query": 0 }));
    const changes = (script) => String(script).match(/^firewall-.*/gm);
    expect(changes(script)).toEqual(["firewall-cmd --permanent --zone=public --add-port=6443/tcp"]);
    const undo = async (status) => changes(firewalldKind.undo(id, await observe({ "--query": status }), saved).script);
    expect(await undo(0)).toEqual(["firewall-cmd --permanent --zone=public --remove-port=6443/tcp"]);
    expect(await undo(252)).toEqual(["firewall-offline-cmd --zone=public --remove-port=6443/tcp"]);
  });
});

test("SELinux is used only with k3s's policy and the usual data directory", async () => {
  const machine = (status) => ({ survey: ["selinux"], answers: { "k3s-selinux": status } });
  expect(await wants(selinux, machine(0))).toEqual({ "flags/selinux": { selinux: true } });
  expect(await wants(selinux, machine(1))).toEqual({});
  expect(await wants(selinux, machine(0), { dataDir: "/data/k3s" })).toEqual({});
});

test("NetworkManager is told of the CNI's links, and nm-cloud-setup stopped only before RHEL 8.4", async () => {
  const on = (distributionVersion) =>
    wants(
      networkManager,
      { survey: ["networkManager"], facts: { distributions: ["rhel"], distributionVersion } },
      { links: ["cni0", "flannel*"] },
    );
  expect(Object.values(await on("8.10")).map(({ content }) => content)).toEqual([
    "[keyfile]\nunmanaged-devices+=interface-name:cni0;interface-name:flannel*\n",
  ]);
  expect((await on("8.3"))["nm-cloud-setup.timer"]).toEqual({ enabled: false, active: false });
  expect(await wants(networkManager, {})).toEqual({});
});

test("in a container, NetworkManager is also told of the pods' own links", async () => {
  const found = { survey: ["networkManager"], facts: { container: "lxc" } };
  expect(Object.values(await wants(networkManager, found, { links: ["cni0"] })).map(({ content }) => content)).toEqual([
    "[keyfile]\nunmanaged-devices+=interface-name:cni0;interface-name:veth????????\n",
  ]);
});

describe("a Raspberry Pi", () => {
  const pi = (memory) => ({
    survey: ["raspberryPi"],
    answers: { "cmdline.txt": "/boot/firmware/cmdline.txt", "cgroup.controllers": memory ? 0 : 1 },
  });

  test("has its cmdline.txt edited, but not from a container", async () => {
    expect(Object.keys(await wants(raspberryPi, pi(false)))).toEqual(["/boot/firmware/cmdline.txt"]);
    expect(await wants(raspberryPi, { ...pi(false), facts: { container: "lxc" } })).toEqual({});
  });

  test("is rebooted only while the memory cgroup is off, and never when told so", async () => {
    const reboot = (memory, policy) => rebootIfNeeded(recordedMachine(pi(memory)), { reboot: policy });
    await expect(reboot(false)).rejects.toThrow("systemctl reboot");
    await expect(reboot(true)).resolves.toBeUndefined();
    await expect(reboot(false, "never")).resolves.toBeUndefined();
  });
});

test("a module that the kernel lacks is skipped, unless the user asked for it", async () => {
  const modulesOn = async (facts) => {
    const machine = recordedMachine({ facts, answers: { "/sys/module": "vxlan\ndm_crypt\n" } });
    return wantsOf(await moduleItems(machine, ["overlay", "vxlan", "dm-crypt"], "test", ["dm-crypt"]));
  };
  expect((await modulesOn({}))["/etc/modules-load.d/test.conf"].content).toBe("overlay\ndm_crypt\n");
  expect(await modulesOn({ container: "lxc" })).toEqual({});
});

describe("an LXC guest", () => {
  test.each([
    [
      "ExecStart={ path=/etc/rc.d/rc.local ; argv[]=/etc/rc.d/rc.local start }\nLoadState=loaded\n",
      "/etc/rc.d/rc.local",
    ],
    ["LoadState=not-found\n", undefined],
    ["LoadState=masked\n", undefined],
  ])("with %j runs %s", (unit, path) => {
    expect(rcLocalPath(unit)).toBe(path);
  });

  test("keeps on undo the mounts that were shared before", () => {
    const mounts = (root, data) =>
      parseMounts(
        `1 0 0:1 / / rw ${root}- ext4 /dev/a rw\n2 1 0:2 / /my\\040data rw ${data} - tmpfs x rw\n3 1 0:3 / /run rw shared:9 - tmpfs x rw\n`,
      );
    const { saved } = sharedRootKind.change("/", null, mounts("", "master:4"));
    const { script } = sharedRootKind.undo("/", mounts("shared:1 ", "shared:2 master:4"), saved);
    expect(String(script).match(/--make.*?(?= 2>)/g)).toEqual(["--make-private /", "--make-slave '/my data'"]);
  });
});
