import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { differences, eventually, journey } from "../../lab/harness";
import { checkout } from "../../lab/harness/process";

async function ssh(lab, node, ...command) {
  const options = ["-i", join(lab.home, "lab-key"), "-o", "StrictHostKeyChecking=accept-new"];
  return lab.run("ssh", ...options, `ops@${await lab.address(node)}`, ...command);
}

journey("the lab itself", { servers: 1, spare: 1, k3s: "instant" }, (lab) => {
  test("ops has sudo over SSH, and the connection is counted", async () => {
    expect(await lab.sshLogins("server1")).toBe(0);
    expect((await ssh(lab, "server1", "sudo", "id", "-u")).stdout).toBe("0\n");
    expect(await lab.sshLogins("server1")).toBe(1);
    expect(await readFile(join(lab.home, ".ssh/known_hosts"), "utf8")).not.toBe("");
  });

  test("exec passes on input and exit status, and needs no sshd", async () => {
    await lab.exec("spare1", "systemctl stop ssh");
    expect((await ssh(lab, "spare1", "true")).code).toBe(255);
    expect(await lab.exec("spare1", "tr a-z A-Z", { stdin: "text" })).toBe("TEXT");
    await expect(lab.exec("spare1", "exit 7")).rejects.toThrow("exited with 7");
  });

  test("the network has no way out", async () => {
    expect((await lab.run("ip", "route", "show", "default")).stdout).toBe("");
    expect(await lab.exec("server1", "ip route show default")).toContain("via");
  });

  test("the mirror serves releases, and a test can replace a file", async () => {
    let url;
    await lab.configure((config) => (url = `${config.artifacts.mirror}/${encodeURIComponent(config.version)}/k3s`));
    expect((await lab.run("curl", "--fail", "--head", url)).code).toBe(0);
    await lab.publish(lab.versions.current, "k3s", "damaged");
    expect((await lab.run("curl", "--silent", url)).stdout).toBe("damaged");
  });

  test("Pulumi runs a program with a dynamic provider, and hands it the edited config", async () => {
    await lab.configure((config) => (config.version = lab.versions.olderPatch));
    await writeFile(
      join(lab.scratch, "Pulumi.yaml"),
      "name: probe\nruntime: { name: nodejs, options: { typescript: false } }",
    );
    await writeFile(
      join(lab.scratch, "index.js"),
      `const pulumi = require("@pulumi/pulumi");
       const provider = { create: async (inputs) => ({ id: inputs.version }) };
       exports.id = new pulumi.dynamic.Resource(provider, "probe", { version: new pulumi.Config("k3s").get("version") }).id;`,
    );
    await writeFile(join(lab.scratch, "package.json"), "{}");
    await lab.run("ln", "-s", join(checkout, "node_modules"), lab.scratch);
    const there = { cwd: lab.scratch };
    expect(await lab.pulumi("stack", "init", "lab", there)).toMatchObject({ code: 0 });
    await lab.up("--config-file", lab.stackFile, there);
    expect((await lab.pulumi("stack", "output", "id", there)).stdout).toBe(`${lab.versions.olderPatch}\n`);
  });

  test("a snapshot is steady, and shows each kind of change", async () => {
    const before = await lab.snapshot("spare1");
    expect(differences(before, await lab.snapshot("spare1"))).toEqual([]);
    await lab.exec(
      "spare1",
      `set -e
       echo >>/etc/hosts; chmod 700 /opt; ln -s /dev/console /dev/kmsg; sysctl -w kernel.panic=10
       ip address add 192.0.2.1/24 dev eth0; iptables -N PROBE; ip6tables -P FORWARD DROP; mount --make-shared /run`,
    );
    const changes = differences(before, await lab.snapshot("spare1")).join("\n");
    const expected = ["/etc/hosts", "/opt", "/dev/kmsg", "kernel.panic: 0 => 10", "address eth0", "route 192.0.2.0/24"];
    for (const change of [...expected, "iptables filter :PROBE", "ip6tables filter :FORWARD DROP", "mount /run"]) {
      expect(changes).toContain(change);
    }
  });

  test("apt installs from the lab's repository", async () => {
    await lab.exec("spare1", "apt-get update && apt-get install --yes wireguard-tools");
    expect(Object.keys(await lab.snapshot("spare1")).join("\n")).toMatch(/^package wireguard-tools \S+ installed$/m);
  });

  test("a reboot keeps the disk and resets the kernel's keys", async () => {
    await lab.exec("spare1", "echo kept >/root/note");
    await lab.reboot("spare1");
    expect(await lab.exec("spare1", "cat /root/note; sysctl -n kernel.panic")).toBe("kept\n0\n");
  });

  test("a node that is powered off comes back as it was; a wiped one is another machine", async () => {
    const identity = async () => [await lab.hostKey("spare1"), await lab.exec("spare1", "cat /etc/machine-id")];
    const before = await identity();
    await lab.stop("spare1");
    await expect(lab.exec("spare1", "true")).rejects.toThrow();
    await lab.start("spare1");
    expect(await identity()).toEqual(before);

    await lab.wipe("spare1");
    for (const part of await identity()) expect(before).not.toContain(part);
    expect(await lab.exec("spare1", "ls /root")).toBe("");
  });

  test("a background command can be watched and stopped", async () => {
    const sleeper = lab.spawn("sh", "-c", "echo started; sleep 600");
    await eventually(() => expect(sleeper.output()).toBe("started\n"));
    expect((await sleeper.stop()).code).toBe(-1);
  });
});
