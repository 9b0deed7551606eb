import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journey, type Lab } from "../../lab/harness";
import { cli, eachNode, failedUp, succeeds } from "../support/cluster";
import { k3sProcess } from "../support/flavours";

const TOKEN = "correct-horse-9";

const IDLE_SERVICE = "#!/sbin/openrc-run\nsupervisor=supervise-daemon\ncommand=/bin/sleep\ncommand_args=9999\n";

/** In the form that k3s's installer gives it. */
const initScript = (role: string) => `#!/sbin/openrc-run
supervisor=supervise-daemon
command="/usr/local/bin/k3s"
command_args="${role} \\
	'--cluster-init' \\
	'--kubelet-arg' \\
	'max-pods=99' \\
    >>/var/log/k3s.log 2>&1"
output_log=/var/log/k3s.log
error_log=/var/log/k3s.log
pidfile="/var/run/k3s.pid"
respawn_delay=5
respawn_max=0
set -o allexport
if [ -f /etc/rancher/k3s/k3s.env ]; then . /etc/rancher/k3s/k3s.env; fi
set +o allexport
`;

async function installByHand(lab: Lab): Promise<void> {
  const binary = await readFile(join(lab.mirrorDir, lab.versions.current, "k3s"));
  const write = (node: string, path: string, stdin: string | Buffer) =>
    lab.exec(node, `install -D /dev/null ${path} && cat >${path}`, { stdin });
  await write("server1", "/usr/local/bin/k3s", binary);
  await write("server1", "/etc/init.d/k3s", initScript("server"));
  await write("server1", "/etc/rancher/k3s/k3s.env", `K3S_TOKEN='${TOKEN}'\nGOGC='50'\n`);
  await write("agent1", "/opt/bin/k3s", binary);
  const flags = `--server https://${await lab.address("server1")}:6443 --token ${TOKEN}`;
  const unit = `[Service]\nType=notify\nExecStart=/opt/bin/k3s agent ${flags}\n[Install]\nWantedBy=multi-user.target\n`;
  await write("agent1", "/etc/systemd/system/k3s-agent.service", unit);
  await lab.exec("server1", "ln -s /dev/null /dev/kmsg; rc-update add k3s default; rc-service k3s start");
  await lab.exec("agent1", "ln -s /dev/null /dev/kmsg; timeout 60 systemctl enable --now k3s-agent");
}

const flavours = { server1: "openrc+busybox", agent1: "read-only-usr", spare1: "openrc+busybox" };

journey("the commands under OpenRC", { agents: 1, spare: 1, k3s: "instant", flavours }, (lab) => {
  const kubectl = (args: string) => lab.exec("server1", `HOME=/proc/none k3s kubectl ${args}`);
  const placesOfIdle = () => lab.exec("spare1", "find /etc/runlevels /run/openrc/started -name idle");
  let fresh;

  async function importFromServer(): Promise<void> {
    await lab.configure((config) => {
      fresh ??= structuredClone(config);
      for (const key of Object.keys(config)) delete config[key];
    });
    await writeFile(join(lab.home, ".ssh/config"), `IdentityFile ${fresh.ssh.privateKeyFile}\n`);
    await succeeds(cli(lab, "import", "--from", `ops@${await lab.address("server1")}`, "--stack", "lab"));
    await lab.configure((config) => Object.assign(config, { artifacts: fresh.artifacts, adopt: true }));
  }

  test("import --from reads the installer's layouts, and up adopts them", async () => {
    await installByHand(lab);
    const authority = await lab.exec("server1", "cat /var/lib/rancher/k3s/server/tls/server-ca.crt");
    await importFromServer();
    expect(await readFile(lab.stackFile, "utf8")).toMatch(/^(?=[^]*max-pods=99)(?=[^]*GOGC)/);
    await lab.up();

    expect(await lab.exec("server1", "cat /var/lib/rancher/k3s/server/tls/server-ca.crt")).toBe(authority);
    expect(await lab.exec("server1", "cat /etc/init.d/k3s")).toContain("Written by k3s-pulumi");
    expect(await lab.exec("agent1", "systemctl cat k3s-agent")).toMatch(
      /k3s-pulumi[^]*ExecStart=\/opt\/bin\/k3s agent\n/,
    );
  });

  test("a node fetches k3s with BusyBox's wget, and an error quotes its log", async () => {
    const host = await lab.address("spare1");
    await lab.configure((config) => {
      config.artifacts.fetchOnNodes = true;
      config.nodes.spare1 = { host, role: "agent", prep: { services: ["idle"] } };
    });
    await lab.exec("spare1", "cat >/etc/init.d/idle; chmod 755 /etc/init.d/idle", { stdin: IDLE_SERVICE });
    const obstacle = "/etc/rancher/k3s/config.yaml.d/50-local.yaml";
    await lab.exec("spare1", `echo 'lb-server-port: many' | install -D /dev/stdin ${obstacle}`);
    const output = await failedUp(lab);
    expect(output).toMatch(/spare1: k3s fails to start:[^]*many[^]*less \/var\/log\/k3s-agent.log/);
    expect(await readFile(lab.mirrorLog, "utf8")).toMatch(new RegExp(`${host}.*/k3s\n`));

    await lab.exec("spare1", `rm ${obstacle}`);
    await lab.up();
    expect(await placesOfIdle()).toBe("/etc/runlevels/default/idle\n/run/openrc/started/idle\n");
  });

  test("restart, reboot, logs, exec, status and support-bundle work", async () => {
    const before = await k3sProcess(lab, "spare1");
    await succeeds(cli(lab, "restart", "spare1", "--yes"));
    expect(await k3sProcess(lab, "spare1")).not.toBe(before);

    const bootId = () => lab.exec("server1", "cat /proc/sys/kernel/random/boot_id");
    const oldBoot = await bootId();
    await succeeds(cli(lab, "reboot", "server1", "--yes"));
    expect(await bootId()).not.toBe(oldBoot);

    expect(await succeeds(cli(lab, "logs", "server1", "--since", "10m"))).toContain("k3s is up and running");
    expect((await cli(lab, "logs", "server1", "--since", "2099-01-01 00:00")).output).toBe("");
    expect((await cli(lab, "exec", "--timeout", "1", "server1", "--", "sleep", "9")).output).toContain("timed out");
    expect(await succeeds(cli(lab, "status"))).toContain("spare1");

    const bundle = join(lab.scratch, "bundle.tar.gz");
    await succeeds(cli(lab, "support-bundle", "--output", bundle));
    const { stdout } = await lab.run("tar", "-xOf", bundle);
    expect(stdout).toContain("status: started");
    expect(stdout).not.toContain("Usage:");
  });

  test("a snapshot is restored", async () => {
    const file = join(lab.scratch, "backup.age");
    await kubectl("annotate node server1 taken=before");
    await succeeds(cli(lab, "snapshot", file));
    await kubectl("annotate node server1 taken=after --overwrite");
    await succeeds(cli(lab, "restore", file, "--yes"));
    expect(JSON.parse(await kubectl("get node server1 -o json")).metadata.annotations.taken).toBe("before");
  });

  test("import --from reads our own layout, and destroy removes k3s", async () => {
    const stackFile = await readFile(lab.stackFile, "utf8");
    await importFromServer();
    expect(await readFile(lab.stackFile, "utf8")).toMatch(/^(?![^]*launch\.sh)(?=[^]*GOGC)(?=[^]*spare1)/);
    await writeFile(lab.stackFile, stackFile);

    await lab.configure((config) => (config.removal = { destroyAdopted: true }));
    await lab.up();
    await lab.destroy();
    expect(await placesOfIdle()).toBe("");
    const left = (node: string) =>
      lab.exec(node, "find /etc /opt /usr/local /var/log /var/lib -maxdepth 3 -name 'k3s*'");
    // The folder on spare1 was made by hand, before the install.
    expect(await eachNode(["server1", "spare1"], left)).toEqual({ server1: "", spare1: "/etc/rancher/k3s\n" });
  });
});
