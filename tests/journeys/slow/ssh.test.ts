import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";
import { eachNode, invocation } from "../support/cluster";

const PASSWORD = `it's a "pa$$ word" %s\\`;
const BEHIND_BASTION = ["agent4", "agent5", "agent6", "agent7"];

journey("SSH as people have it", { servers: 1, agents: 7, spare: 1, k3s: "instant" }, (lab) => {
  const members = lab.nodes.filter((node) => node !== "spare1");
  const keyFile = (name) => join(lab.scratch, name);
  const run = (...words) => orThrow(words.join(" "), lab.run(...words));
  const sshd = (node, settings) =>
    lab.exec(node, "cat >/etc/ssh/sshd_config.d/journey.conf && systemctl restart ssh", { stdin: settings });
  const invocations = () => eachNode(members, (node) => invocation(lab, node));
  const secret = (path, stdin) => orThrow(path, lab.pulumi("config", "set", "--secret", "--path", path, { stdin }));

  const expectRemoved = (nodes) =>
    eachNode(nodes, (node) => lab.exec(node, "test ! -e /usr/local/bin/k3s && test ! -e /var/lib/k3s-pulumi"));

  async function newKey(name) {
    await run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keyFile(name));
    return readFile(`${keyFile(name)}.pub`, "utf8");
  }
  const authorize = (node, user, key) =>
    lab.exec(node, `install -d -o ${user} ~${user}/.ssh && cat >~${user}/.ssh/authorized_keys`, { stdin: key });

  test("forty logins through one bastion stay below its default MaxStartups", async () => {
    const hosts = Array.from({ length: 40 }, (_, index) => `10.99.8.${index + 1}`);
    await lab.exec("agent7", hosts.map((host) => `ip address add ${host}/32 dev eth0`).join("\n"));
    const ssh = {
      user: "ops",
      privateKeyFile: join(lab.home, "lab-key"),
      proxyJump: `ops@${await lab.address("spare1")}`,
    };
    const program = `const { connect, disconnectAll } = require("./dist/providers/ssh/pool");
      const { hosts, ssh } = JSON.parse(process.argv[1]);
      Promise.all(hosts.map((host) => connect({ name: host, ssh: { ...ssh, host } }))).then(disconnectAll);`;
    await run("node", "-e", program, JSON.stringify({ hosts, ssh }));
    expect(await lab.sshLogins("spare1")).toBe(40);
    expect(await lab.exec("spare1", "journalctl --unit ssh")).not.toContain("MaxStartups");
    await lab.exec("agent7", "ip address flush dev eth0 to 10.99.8.0/24");
  });

  test("every node is reached in a way of its own", async () => {
    const [inAgent, inStack] = await Promise.all([newKey("in-agent"), newKey("in-stack")]);
    const socket = join(lab.scratch, "agent.socket");
    lab.spawn("ssh-agent", "-D", "-a", socket);
    await eventually(() => run("env", `SSH_AUTH_SOCK=${socket}`, "ssh-add", keyFile("in-agent")));
    const bastion = await lab.address("spare1");
    const labKey = join(lab.home, "lab-key");
    await writeFile(
      join(lab.home, ".ssh/config"),
      `Host first\n HostName ${await lab.address("server1")}\n User ops\n IdentityAgent ${socket}\n RequestTTY force
       Host ${await lab.address("agent4")}\n ProxyJump ops@${bastion}`,
    );

    await Promise.all([
      authorize("server1", "ops", inAgent),
      authorize("agent1", "root", await readFile(`${labKey}.pub`, "utf8")),
      lab.exec("agent1", "mv /usr/bin/sudo /root").then(() => sshd("agent1", "Port 2222")),
      authorize("agent2", "ops", inStack),
      lab.exec("agent2", "chpasswd && echo 'ops ALL=(ALL) ALL' >/etc/sudoers.d/ops", { stdin: `ops:${PASSWORD}\n` }),
      lab
        .exec(
          "agent3",
          `set -e
           apt-get update && apt-get install --yes --no-install-recommends fish
           chsh -s /usr/bin/fish ops
           echo 'printf "Welcome, use sudo"; echo "Permission denied" >&2' >/etc/fish/conf.d/chatty.fish
           echo 'Unauthorized access is refused' >/etc/banner
           echo 'Defaults secure_path=/usr/bin:/bin' >/etc/sudoers.d/path
           mount -t tmpfs -o noexec tmpfs /tmp`,
        )
        .then(() => sshd("agent3", "Banner /etc/banner")),
      sshd("spare1", "MaxStartups 1"),
      ...BEHIND_BASTION.map((node) => lab.exec(node, `iptables -A INPUT -p tcp --dport 22 ! -s ${bastion} -j REJECT`)),
    ]);

    await lab.configure(async (config) => {
      const { nodes } = config;
      config.ssh = {};
      for (const node of members) nodes[node].ssh = { user: "ops", privateKeyFile: labKey };
      nodes.server1 = { role: "server", host: "first" };
      nodes.agent1.host = `root@${nodes.agent1.host}:2222`;
      nodes.agent1.ssh = { privateKeyFile: labKey, hostKey: await lab.hostKey("agent1") };
      nodes.agent2.ssh = { user: "ops" };
      for (const node of BEHIND_BASTION.slice(1)) nodes[node].ssh.proxyJump = `ops@${bastion}`;
    });
    await secret("k3s:nodes.agent2.ssh.sudoPassword", PASSWORD);
    await secret("k3s:nodes.agent2.ssh.privateKey", await readFile(keyFile("in-stack"), "utf8"));

    await lab.up();
    const registered = JSON.parse(await lab.exec("server1", "k3s kubectl get --raw /api/v1/nodes")).items;
    expect(registered.map(({ metadata }) => metadata.name).sort()).toEqual(members.toSorted());
    expect(await lab.exec("spare1", "journalctl --unit ssh")).toContain("MaxStartups");
    const { stdout: state } = await lab.pulumi("stack", "export");
    expect(state).not.toMatch(/PRIVATE KEY|pa\$\$ word/);
  });

  test("a changed host key is refused, with the way out", async () => {
    const key = "/etc/ssh/ssh_host_ed25519_key";
    await lab.exec("agent3", `rm ${key}* && ssh-keygen -q -t ed25519 -N '' -C '' -f ${key} && systemctl restart ssh`);
    const { code, output } = await lab.pulumi("refresh", "--yes", "--skip-preview");
    expect(code).not.toBe(0);
    expect(output).toContain(await lab.hostKey("agent3"));
    expect(output).toContain("pin it as k3s:nodes.agent3.ssh.hostKey");
  });

  test("pinning it, and rotating the SSH key, restart nothing", async () => {
    const [before, rotated] = await Promise.all([invocations(), newKey("rotated")]);
    await eachNode(lab.nodes, (node) => authorize(node, node === "agent1" ? "root" : "ops", rotated));
    await lab.configure(async (config) => {
      const { nodes } = config;
      config.ssh = { user: "ops", privateKeyFile: keyFile("rotated") };
      nodes.server1.host = await lab.address("server1");
      for (const node of members) nodes[node].ssh = { ...nodes[node].ssh, privateKey: null, privateKeyFile: null };
      nodes.agent3.ssh.hostKey = await lab.hostKey("agent3");
      nodes.agent4.ssh.proxyJump = nodes.agent5.ssh.proxyJump;
    });
    await lab.up();
    expect(await invocations()).toEqual(before);
  });

  test("a colleague with another user, another key and an empty home finds no difference", async () => {
    const key = await newKey("colleague");
    await lab.exec("agent1", "mv /root/sudo /usr/bin");
    await eachNode(lab.nodes, async (node) => {
      await lab.exec(node, "useradd -m -p '*' ci && echo 'ci ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ci");
      await authorize(node, "ci", key);
      await lab.exec(node, "rm -f ~ops/.ssh/authorized_keys ~root/.ssh/authorized_keys");
    });
    await mkdir(join(lab.scratch, "empty"));
    const identity = [
      `HOME=${join(lab.scratch, "empty")}`,
      "K3S_SSH_USER=ci",
      `K3S_SSH_KEY_FILE=${keyFile("colleague")}`,
      `K3S_SSH_PROXY_JUMP=ci@${await lab.address("spare1")}`,
    ];
    const pulumi = (...words) => run("env", ...identity, "pulumi", "--non-interactive", ...words);
    await pulumi("refresh", "--yes", "--skip-preview", "--expect-no-changes");
    await pulumi("up", "--yes", "--expect-no-changes");
    // Only a part, so that something is left for the next step.
    await pulumi("destroy", "--yes", "--skip-preview", "--target-dependents", "--target", "**k3s-agent2");
    await expectRemoved(["agent2"]);
  });

  test("plain destroy uses the rotated key", async () => {
    const rotated = await readFile(`${keyFile("rotated")}.pub`, "utf8");
    await eachNode(lab.nodes, (node) => authorize(node, node === "agent1" ? "root" : "ops", rotated));
    await lab.destroy();
    await expectRemoved(members);
  });
});
