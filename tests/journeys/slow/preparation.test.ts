import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { expectRestored, failedUp, invocation, snapshots } from "../support/cluster";

const OWN_RC_LOCAL = "#!/bin/sh -e\ntouch /run/own-rc-local\nexit 0";
const ODD_PATH = `/etc/odd place/it's $HOME & 100%.txt`;
const SECRET = "hunter2-in-a-file";
const UNIT = "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n";

// server1 has a firewall and a package repository. agent1 has neither, and no rc.local support.
journey("preparing containers", { servers: 1, agents: 1, k3s: "instant" }, (lab) => {
  let before;
  const bootId = (node) => lab.exec(node, "cat /proc/sys/kernel/random/boot_id");
  const isInstalled = (name) => `dpkg-query -Wf '\${db:Status-Status}' ${name} 2>/dev/null | grep -cx installed || :`;
  const guestIsReady = async (node) =>
    expect(await lab.exec(node, "test -e /dev/kmsg && findmnt -no PROPAGATION /")).toMatch(/^shared/);

  test("up readies both, and reboots the one that needs it", async () => {
    await Promise.all([
      lab.exec(
        "server1",
        `set -e
         cat >/etc/rc.local
         apt-get -qq update; apt-get -qq install --no-install-recommends ufw; dpkg --purge socat ipset libipset13
         ufw allow 22/tcp; ufw allow 6443/tcp comment mine; ufw --force enable`,
        { stdin: OWN_RC_LOCAL },
      ),
      lab.exec(
        "agent1",
        `set -e
         dpkg --purge socat; sed -i 's,/apt/,/nowhere/,' /etc/apt/sources.list; systemctl mask rc-local.service`,
      ),
    ]);
    before = await snapshots(lab);
    await lab.exec("agent1", "iptables -N KUBE-FROM-AN-EARLIER-LIFE");
    const boots = await Promise.all(lab.nodes.map(bootId));

    const source = join(lab.scratch, "bytes");
    await writeFile(source, Buffer.from([0, 255, 13, 10]));
    const key = join(lab.scratch, "key");
    await writeFile(key, SECRET);
    await lab.configure((config) => {
      config.prep = {
        sysctl: { "net.ipv4.tcp_keepalive_time": 600, "net.ipv4.ip_local_reserved_ports": "30000-32767,8080" },
        sysctlMin: { "net.ipv4.tcp_wmem": "8192 1 1" },
        firewallSources: `${config.nodes.server1.host.replace(/\d+\.\d+$/, "0.0")}/16`,
        files: [
          { path: ODD_PATH, source, mode: "0640" },
          { path: "/etc/systemd/system/mine.service", content: UNIT },
        ],
        services: ["mine"],
      };
      config.nodes.server1.prep = {
        packages: ["wireguard-tools"],
        files: [{ path: "/etc/mine.key", source: key, secret: true, restarts: true }],
      };
      config.nodes.agent1.prep = { sysctl: { "net.ipv4.tcp_keepalive_time": 300 }, iptables: "legacy" };
    });
    const { output } = await lab.up();

    expect(output).toContain("going on without socat");
    expect(output).toContain("swap is left alone in a container");
    expect(await bootId("server1")).toBe(boots[0]);
    expect(await bootId("agent1")).not.toBe(boots[1]);
    expect(await lab.exec("agent1", "iptables --version")).toContain("legacy");
    for (const [node, keepalive] of [
      ["server1", 600],
      ["agent1", 300],
    ]) {
      await guestIsReady(node);
      const keys = "net.ipv4.tcp_keepalive_time net.core.somaxconn net.ipv4.ip_forward";
      expect(await lab.exec(node, `sysctl -n ${keys}`)).toBe(`${keepalive}\n32768\n1\n`);
      expect(await lab.exec(node, "sysctl -n net.ipv4.tcp_wmem")).toMatch(/^8192\t16384\t/);
      expect(await lab.exec(node, "systemctl is-enabled mine; systemctl is-active mine")).toBe("enabled\nactive\n");
      const look = 'path=$(cat); stat -c %a "$path"; od -An -tx1 "$path"';
      expect(await lab.exec(node, look, { stdin: ODD_PATH })).toBe("640\n 00 ff 0d 0a\n");
    }
    expect(await lab.exec("server1", ["socat", "ipset", "wireguard-tools"].map(isInstalled).join(";"))).toBe(
      "1\n1\n1\n",
    );
    expect(await lab.exec("server1", "stat -c %a /etc/mine.key")).toBe("600\n");

    const firewall = await lab.exec("server1", "ufw status");
    expect(firewall).toMatch(/^Status: active/);
    expect(firewall).toMatch(/^6443\/tcp +ALLOW +Anywhere +# mine/m);
    expect(firewall).toMatch(/^2379:2380\/tcp +ALLOW +[\d.]+\/16/m);
    expect(firewall).toMatch(/^Anywhere +ALLOW +10.42.0.0\/16/m);
  });

  test("the state holds neither a secret file nor its hash", async () => {
    const { stdout } = await lab.pulumi("stack", "export");
    const hash = (await lab.exec("server1", "sha256sum /etc/mine.key")).slice(0, 64);
    expect(stdout).toContain("/etc/mine.key");
    const leaks = [SECRET, Buffer.from(SECRET).toString("base64"), hash];
    expect(leaks.filter((leak) => stdout.includes(leak))).toEqual([]);
  });

  test("a reboot runs the owner's rc.local with our block, and leaves no drift", async () => {
    await lab.reboot("server1");
    await lab.exec("server1", "systemctl start k3s; test -e /run/own-rc-local");
    await guestIsReady("server1");
    await lab.up("--refresh", "--expect-no-changes");
  });

  test("refresh finds edits by hand, and up repairs them", async () => {
    const look =
      "cat /etc/rc.local /etc/mine.key; ufw status | sort; sysctl net.core.somaxconn; systemctl is-active mine; command -v wg";
    const [prepared, run] = [await lab.exec("server1", look), await invocation(lab, "server1")];
    await lab.exec(
      "server1",
      `set -e
       sed -i s/rshared/private/ /etc/rc.local; echo >>/etc/mine.key; sysctl -w net.core.somaxconn=128
       systemctl stop mine; dpkg --remove wireguard-tools; ufw delete allow from 10.42.0.0/16`,
    );
    const { output } = await lab.refresh("--diff");
    for (const drift of [
      "/etc/rc.local",
      "/etc/mine.key",
      "somaxconn is 128",
      "mine.service",
      "wireguard-tools",
      "ufw lacks",
    ]) {
      expect(output).toContain(drift);
    }
    await lab.up();
    expect(await lab.exec("server1", look)).toBe(prepared);
    expect(await invocation(lab, "server1")).toBe(run);
  });

  test("edits are applied, what is dropped is undone, and a joined node is not rebooted unasked", async () => {
    await lab.exec("agent1", "iptables-legacy -N KUBE-LEFT-BEHIND");
    const [run, boot] = [await invocation(lab, "server1"), await bootId("agent1")];
    await lab.configure((config) => {
      delete config.prep.sysctl;
      config.nodes.server1.prep = { files: [{ path: "/etc/mine.key", content: "new", secret: true, restarts: true }] };
      config.nodes.agent1.prep.iptables = "nft";
    });
    expect((await lab.up()).output).toContain("needs a reboot, because iptables-legacy still holds rules");
    expect(await bootId("agent1")).toBe(boot);
    expect(await invocation(lab, "server1")).not.toBe(run);
    expect(await lab.exec("server1", `${isInstalled("wireguard-tools")}; ${isInstalled("socat")}`)).toBe("0\n1\n");
    const key = "net.ipv4.tcp_keepalive_time";
    expect((await lab.exec("server1", `sysctl -n ${key}`)).trim()).toBe(before.server1[`sysctl ${key}`]);

    await lab.configure((config) => (config.nodes.agent1.prep.reboot = "auto"));
    expect((await lab.up()).output).toContain("[agent1] draining");
    expect(await bootId("agent1")).not.toBe(boot);
  });

  test("a package of the user's that cannot be had fails, with the cause", async () => {
    await lab.configure((config) => (config.nodes.agent1.prep.packages = ["wireguard-tools"]));
    expect(await failedUp(lab)).toMatch(/agent1: .*wireguard-tools[^]*Unable to locate package/);
  });

  test("destroy leaves no difference", async () => {
    await lab.destroy();
    await expectRestored(lab, before);
  });
});
