import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { setOptions } from "../../../providers/host/proxmox/pct";
import { changesFor } from "../../../providers/host/proxmox/settings";
import { keepHostKeys } from "../../../providers/procedures/proxmox/machines";

const CONF = `#memory: 1
dev0: path=/dev/dri/card0,gid=44
dev1: /dev/net/tun
memory: 4096
nameserver: 192.0.2.53 192.0.2.54
net0: name=eth0,bridge=vmbr0,gw=192.0.2.1,hwaddr=BC:24:11:00:00:01,ip=192.0.2.11/24,tag=30,type=veth

[pve:pending]
nameserver: 192.0.2.55

[older]
memory: 2048
`;

const AS_IT_IS = {
  memory: 4096,
  dns: ["192.0.2.53", "192.0.2.54"],
  link: { bridge: "vmbr0", vlan: 30 },
  gateway: "192.0.2.1",
  devices: ["/dev/dri/card0", "/dev/net/tun"],
};

const REST = "hwaddr=BC:24:11:00:00:01,ip=192.0.2.11/24";

test("settings that hold, or that are left to the provider, change nothing", () => {
  expect([changesFor(CONF, AS_IT_IS), changesFor(CONF, {})]).toEqual([{}, {}]);
  expect(changesFor("net0: name=eth0,gw6=fe80::1\n", { gateway: "FE80:0::1" })).toEqual({});
});

test.each([
  [{ memory: 2048 }, "--memory 2048"],
  [{ dns: ["192.0.2.55"] }, "--nameserver 192.0.2.55"],
  [{ dns: [], devices: ["/dev/dri/card0"] }, "--delete nameserver,dev1"],
  [{ devices: ["/dev/net/tun"] }, "--dev0 /dev/net/tun --delete dev1"],
  [{ link: { bridge: "vmbr1" } }, `--net0 name=eth0,bridge=vmbr1,gw=192.0.2.1,${REST},type=veth`],
  [{ gateway: "" }, `--net0 name=eth0,bridge=vmbr0,${REST},tag=30,type=veth`],
])("%j is set with %s", (edit, words) => {
  const script = setOptions(101, changesFor(CONF, { ...AS_IT_IS, ...edit }));
  const said = execFileSync("/bin/sh", ["-c", `pct() { echo "$*"; }; ${script}`], { encoding: "utf8" });
  expect(said).toBe(`set 101 ${words}\n`);
});

test("cloud-init, where there is one, is told to keep the host keys", async () => {
  const root = mkdtempSync(join(tmpdir(), "cloud-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const run = async (_step, script) => execFileSync("/bin/sh", ["-ec", String(script).replaceAll("/etc/cloud", root)]);
  await keepHostKeys({ run });
  expect(readdirSync(root)).toEqual([]);

  const folder = join(root, "cloud.cfg.d");
  mkdirSync(folder);
  await keepHostKeys({ run });
  const written = readdirSync(folder).map((name) => parse(readFileSync(join(folder, name), "utf8")));
  expect(written).toEqual([{ ssh_deletekeys: false }]);
});
