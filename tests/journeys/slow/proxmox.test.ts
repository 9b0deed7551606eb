import { afterAll, beforeEach, expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { Hypervisors } from "../../lab/hypervisor";
import { cli, expectRestored, snapshots, succeeds } from "../support/cluster";

const LINES = [
  "lxc.apparmor.profile: unconfined",
  "lxc.cgroup2.devices.allow: a",
  "lxc.cap.drop: ",
  "lxc.mount.auto: proc:rw sys:rw",
];

const SNAPSHOT = `
[before-k3s]
#Kept as it is
arch: amd64
snaptime: 1700000000
lxc.apparmor.profile: unconfined
lxc.cap.drop: sys_time
`;

// Out of order and with an `=`, so that a rewrite by Proxmox changes the bytes.
const confOf = (address) => `#Notes%3A für den Cluster
lxc.cap.drop = sys_time
net0: name=eth0,ip=${address}/16
arch: amd64
memory: 2048
lxc.cgroup2.devices.allow: c 10:200 rwm
${SNAPSHOT}`;

// server1 is a container that exists, agent1 and agent2 come from a pool, and the spares are the hypervisors.
journey("containers on Proxmox", { servers: 1, agents: 2, spare: 2, k3s: "instant" }, (lab) => {
  const pve = new Hypervisors(lab, ["spare1", "spare2"]);
  const withPlugin = () => ({ env: pve.env });
  const nodes = async () =>
    JSON.parse(await lab.exec("server1", "k3s kubectl get --raw /api/v1/nodes")).items.map(
      ({ metadata, spec }) => metadata.name + (spec?.unschedulable ? " (cordoned)" : ""),
    );
  const sysctls = (node) => lab.exec(node, "cat /proc/sys/fs/aio-max-nr /proc/sys/fs/inotify/max_user_watches");
  const ourFiles = async (node) => (await lab.exec(node, "ls /etc/sysctl.d")).match(/.*k3s-pulumi.*/g) ?? [];
  const pool = (edit) => lab.configure(({ proxmox }) => edit(proxmox.pools.w, proxmox));
  let events, before;

  beforeEach(() => {
    events = [];
    pve.before = (verb, node) => void events.push(`${verb} ${node}`);
  });
  afterAll(() => pve.close());

  test("one up waits for a lock, sets the lines, creates the pool and builds the cluster", async () => {
    await pve.start();
    const [server, first, second, pve1, pve2] = await Promise.all(lab.nodes.map((node) => lab.address(node)));
    before = await snapshots(lab, ["server1", "spare1", "spare2"]);
    await pve.writeConf("spare1", 101, confOf(server).replace("memory", "lock: backup\nmemory"));
    await lab.configure((config) => {
      config.nodes = { server1: { host: server, role: "server", proxmox: { hypervisor: "spare1", id: 101 } } };
      // On the root, which is an overlay itself and so, like older ZFS, cannot carry another.
      config.dataDir = "/var/lib/k3s-data";
      const addresses = `${first}-${second}/16`;
      const machines = { create: "container", hypervisors: "spare1", firstId: 201, addresses };
      config.proxmox = {
        ssh: config.ssh,
        hypervisors: { spare1: { host: pve1 }, spare2: { host: pve2 } },
        endpoint: pve1,
        apiToken: "k3s@pve!lab=not-to-be-seen",
        defaults: { image: `http://${pve1}/debian-12.tar.zst`, keys: "ssh-ed25519 AAAA first" },
        pools: { w: { count: 2, role: "agent", ssh: { user: "ops" }, proxmox: machines } },
      };
    });

    const up = lab.spawn("pulumi", "up", "--yes", "--skip-preview", "--non-interactive", withPlugin());
    const isWaiting = eventually(() => expect(up.output()).toContain("container 101, which is locked for backup"));
    await Promise.race([isWaiting, up.finished.then(({ output }) => Promise.reject(new Error(output)))]);
    expect(await pve.conf("spare1", 101)).not.toContain("lxc.mount.auto");
    await lab.exec("spare1", "sed -i /^lock:/d /etc/pve/nodes/spare1/lxc/101.conf");
    const { code, output } = await up.finished;
    expect(code, output).toBe(0);

    expect(await pve.conf("spare1", 101)).toBe(confOf(server).replace(SNAPSHOT, `${LINES.join("\n")}\n${SNAPSHOT}`));
    expect(await lab.exec("spare1", "grep -c 'lxc.mount.auto = proc:rw' /var/lib/lxc/*/config")).toMatch(/(:1\n.*){3}/);
    expect(events.sort()).toEqual([
      "create agent1",
      "create agent2",
      "reboot agent1",
      "reboot agent2",
      "reboot server1",
    ]);
    expect((await nodes()).sort()).toEqual(["server1", "w-1", "w-2"]);
    expect(output).toContain("overlayfs does not work in /var/lib/k3s-data");
    expect(await lab.exec("agent1", "cat /etc/rancher/k3s/config.yaml")).toMatch(/snapshotter.*native/);
    expect(await sysctls("spare1")).toBe("1048576\n4194304\n");
    expect(await ourFiles("spare1")).toHaveLength(1);
    expect(await lab.exec("server1", "cat /etc/sysctl.d/*k3s-pulumi*")).not.toMatch(/^(fs|vm|kernel)\./m);
  });

  test("a file that Proxmox has rewritten is no drift", async () => {
    const written = await pve.conf("spare1", 101);
    await lab.exec("spare1", "pct set 101 --memory 2048");
    expect(await pve.conf("spare1", 101)).not.toBe(written);
    await lab.up("--refresh", "--expect-no-changes", withPlugin());
    expect(events).toEqual([]);
  });

  test("a migrated container is found, and those that lost a line restart drained and in turn", async () => {
    await pve.migrate(101, "spare1", "spare2");
    await lab.exec("spare1", "sed -i /lxc.mount.auto/d /etc/pve/nodes/spare1/lxc/20?.conf");
    pve.before = async (verb, node) =>
      void events.push(`${verb} ${node}: ${(await nodes()).filter((n) => /cordoned/.test(n))}`);
    await pool((_, proxmox) => (proxmox.defaults.keys = "ssh-ed25519 AAAA second"));
    await lab.up("--refresh", withPlugin());

    expect(events.sort()).toEqual(["reboot agent1: w-1 (cordoned)", "reboot agent2: w-2 (cordoned)"]);
    expect((await nodes()).sort()).toEqual(["server1", "w-1", "w-2"]);
    expect(await Promise.all(["spare1", "spare2"].map(sysctls))).toEqual(Array(2).fill("1048576\n4194304\n"));
  });

  test("new settings restart the pool's containers drained and in turn, also one that has migrated", async () => {
    await pve.migrate(202, "spare1", "spare2");
    expect(await succeeds(cli(lab, "relocate"))).toContain("w-2: container 202 has moved from spare1 to spare2");
    pve.before = async (verb, node) =>
      void events.push(`${verb} ${node}: ${(await nodes()).filter((n) => /cordoned/.test(n))}`);
    await pool((w) => Object.assign(w.proxmox, { memory: 8192, dns: "192.0.2.53" }));
    await lab.up("--refresh", withPlugin());

    expect(events.sort()).toEqual(["reboot agent1: w-1 (cordoned)", "reboot agent2: w-2 (cordoned)"]);
    expect(await pve.conf("spare1", 201)).toContain("memory: 8192\nnameserver: 192.0.2.53\n");
    expect(await pve.conf("spare2", 202)).toContain("memory: 8192\nnameserver: 192.0.2.53\n");
    expect((await nodes()).sort()).toEqual(["server1", "w-1", "w-2"]);
  });

  test("a machine is replaced only with consent, out of the cluster and alone, and joins again", async () => {
    await pool((w) => (w.proxmox.storage = "fast"));
    const refused = await lab.pulumi("preview", withPlugin());
    expect(refused.code).not.toBe(0);
    expect(refused.output).toMatch(/agree with k3s:proxmox.replace: w-\d/);

    pve.before = async (verb, node) => {
      events.push(`${verb} ${node}: ${(await nodes()).sort()}`);
      // It gets its lines before anyone logs in, since many templates have no network without them.
      if (verb === "reboot") expect(await lab.sshLogins(node)).toBe(0);
    };
    await pool((_, proxmox) => (proxmox.replace = "w-1"));
    await lab.up(withPlugin());
    expect(events).toEqual(["destroy", "create", "reboot"].map((verb) => `${verb} agent1: server1,w-2`));
    expect((await nodes()).sort()).toEqual(["server1", "w-1", "w-2"]);
  });

  test("an unlisted machine stays when another's change fails, even with --continue-on-error", async () => {
    pve.before = (verb, node) => {
      events.push(`${verb} ${node}`);
      if (verb === "reboot") throw new Error("the hypervisor is busy");
    };
    await pool((w) => ((w.count = 1), (w.proxmox.memory = 4096)));
    const { code, output } = await lab.pulumi("up", "--yes", "--skip-preview", "--continue-on-error", withPlugin());
    expect(code).not.toBe(0);
    expect(output).toContain("Nothing is deleted in this run");
    expect(events).toEqual(["reboot agent1"]);
    expect((await nodes()).sort()).toEqual(["server1", "w-1", "w-2"]);
    await pool((w) => (w.proxmox.memory = 8192));
  });

  test("a lower count needs consent, and takes the node out before its machine goes", async () => {
    await pool((w, proxmox) => ((w.count = 1), delete proxmox.replace));
    expect((await lab.pulumi("preview", withPlugin())).output).toContain("list w-2 in k3s:removal.deleteMachines");

    pve.before = async (verb, node) => void events.push(`${verb} ${node}: ${(await nodes()).sort()}`);
    await lab.configure((config) => (config.removal = { deleteMachines: "w-2" }));
    await lab.up(withPlugin());
    expect(events).toEqual(["destroy agent2: server1,w-1"]);
    expect(await sysctls("spare1")).toBe("1048576\n4194304\n");
  });

  test("destroy deletes the pool untidied, and gives back the container and the hypervisors", async () => {
    await pve.migrate(101, "spare2", "spare1");
    pve.before = async (verb, node) =>
      void events.push(`${verb} ${node}: ${await lab.exec(node, "command -v k3s || echo no k3s")}`.trim());
    await lab.destroy(withPlugin());
    expect(events.sort()).toEqual(["destroy agent1: /usr/local/bin/k3s", "reboot server1: no k3s"]);

    const [conf, address] = [await pve.conf("spare1", 101), await lab.address("server1")];
    await pve.writeConf("spare1", 101, confOf(address));
    await lab.exec("spare1", "pct set 101 --memory 2048");
    expect(conf).toBe(await pve.conf("spare1", 101));
    expect(conf.endsWith(SNAPSHOT)).toBe(true);
    expect(await lab.exec("spare1", "cat /var/lib/lxc/101/config")).not.toContain("unconfined");

    await lab.exec("spare1", "rm /etc/pve/lxc/101.conf");
    await expectRestored(lab, before);
  });
});
