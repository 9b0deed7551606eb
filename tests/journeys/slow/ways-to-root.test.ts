import { createHash, randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, type Lab } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";
import { cli, eachNode, succeeds } from "../support/cluster";
import { flavourSuite } from "../support/flavours";

const PASSWORD = `it's a "pa$$ word" %s\\`;
const ROOT_PASSWORD = "~. root's é";
const ANY_PASSWORD = /pa\$\$ word|root's é/;

const NODES = {
  server1: { flavour: "requiretty+strict-umask+password", ssh: { password: PASSWORD } },
  agent1: { flavour: "doas+strict-umask", ssh: {} },
  agent2: { flavour: "doas+password", ssh: { password: PASSWORD } },
  agent3: { flavour: "su+strict-umask", ssh: { become: "su", sudoPassword: ROOT_PASSWORD } },
  agent4: { flavour: "newer-logins+sudo-rs+password", ssh: { password: PASSWORD } },
  agent5: { flavour: "newer-logins+requiretty", ssh: {} },
};

/** What a terminal or ssh would act on, and a last line that has no end. */
const BINARY = Buffer.concat([
  Buffer.from("\r~.\n~.\x03\x04\x11\x13\x1a\x7f\r\n"),
  randomBytes(20_000_000),
  Buffer.from("x"),
]);

async function probe(lab: Lab, task: string, node: string, more = {}) {
  const key = { privateKeyFile: join(lab.home, "lab-key") };
  const ssh = { host: await lab.address(node), user: "ops", ...key, ...NODES[node].ssh, ...more };
  const stdin = JSON.stringify({ task, ssh, file: join(lab.scratch, "binary") });
  const { stdout } = await orThrow(task, lab.run("node", "tests/journeys/support/root-shell-probe.mjs", { stdin }));
  // Progress comes first.
  return JSON.parse(stdout.slice(stdout.lastIndexOf("\n") + 1));
}

async function expectIntact(lab: Lab, node: string, more = {}) {
  const { downloaded, ...found } = await probe(lab, "transfer", node, more);
  expect.soft(found, node).toEqual({
    uploaded: `${createHash("sha256").update(BINARY).digest("hex")}  -`,
    inScript: "300000",
    identity: "0 ops 0022",
    failure: { status: 3, stdout: "a\r\né", stderr: "why" },
    arrivedAt: await lab.address(node),
  });
  expect.soft(downloaded === BINARY.subarray(0, 3_000_000).toString("base64"), `download from ${node}`).toBe(true);
}

flavourSuite("every way to root", {
  nodes: NODES,

  beforeInstall(lab) {
    test("files and output arrive intact, whatever else the terminal shows", async () => {
      await writeFile(join(lab.scratch, "binary"), BINARY);
      await eachNode(lab.nodes, (node) =>
        lab.exec(node, "chpasswd", { stdin: `ops:${PASSWORD}\nroot:${ROOT_PASSWORD}\n` }),
      );
      await eachNode(lab.nodes, (node) => expectIntact(lab, node));
    });

    test("so they do without use_pty, and with an sshd that asks for the password through PAM", async () => {
      const methods = "PasswordAuthentication no\\nKbdInteractiveAuthentication yes\\n";
      await lab.exec(
        "server1",
        `sed -i /use_pty/d /etc/sudoers && printf '${methods}' >/etc/ssh/sshd_config.d/pam.conf && systemctl restart ssh`,
      );
      await expectIntact(lab, "server1", { privateKeyFile: undefined });
    });

    test("a script outlives a lost terminal, as a package manager must", async () => {
      await eachNode(["server1", "agent2", "agent3", "agent5"], async (node) => {
        expect(await probe(lab, "hangUp", node)).toEqual({});
        await lab.exec(node, "while pgrep -u ops sshd >/dev/null; do sleep 0.1; done; sleep 3; touch /run/go-on");
        await eventually(() => lab.exec(node, "test -e /run/done"), { timeout: 10_000 });
      });
    });

    test("a refusal names its cause", async () => {
      await lab.exec("agent5", "sed -i 's/^/no-pty /' ~ops/.ssh/authorized_keys");
      const refusals = [
        ["server1", { password: "wrong" }, "Check ssh.user and ssh.password"],
        ["server1", { password: undefined }, "To log in with a password, set ssh.password"],
        ["server1", { sudoPassword: "wrong" }, "sudo rejected the password"],
        ["agent1", { become: "sudo" }, "sudo: not found"],
        ["agent2", { sudoPassword: "wrong" }, "doas rejected the password"],
        ["agent3", { sudoPassword: "wrong" }, "su rejected the password"],
        ["agent3", { sudoPassword: undefined }, "su asks for root's password"],
        ["agent3", { become: undefined }, "ssh.become chooses"],
        ["agent4", { sudoPassword: "wrong" }, "sudo rejected the password"],
        ["agent5", {}, "PermitTTY"],
      ] as const;
      const check = async ([node, more, cause]: (typeof refusals)[number]) =>
        expect.soft((await probe(lab, "connect", node, more)).error, node).toContain(cause);
      await Promise.all(refusals.map(check));
      await lab.exec("agent5", "sed -i 's/^no-pty //' ~ops/.ssh/authorized_keys");
    });

    test("polling with a wrong key earns no penalty from sshd", async () => {
      expect(await lab.exec("agent5", "sshd -T")).toMatch(/^persourcepenalties .*authfail:5/m);
      const { error } = await probe(lab, "poll", "agent5", { privateKeyFile: undefined });
      expect(error).toMatch(/gave up waiting for SSH.*Permission denied/);
      expect(await probe(lab, "connect", "agent5")).toEqual({});
    });

    test("the passwords are set as secrets", async () => {
      await lab.configure((config) => (config.nodes.agent3.ssh = { become: "su" }));
      const secrets = { "k3s:ssh.password": PASSWORD, "k3s:nodes.agent3.ssh.sudoPassword": ROOT_PASSWORD };
      for (const [path, stdin] of Object.entries(secrets))
        await succeeds(lab.pulumi("config", "set", "--secret", "--path", path, { stdin }));
    });
  },

  whileInstalled(lab) {
    test("the umask has not reached the files, and no password is in the state or a node's log", async () => {
      const look = "stat -c %a /usr/local/bin/k3s /etc/rancher /etc/rancher/k3s/config.yaml";
      for (const node of lab.nodes) {
        expect(await lab.exec(node, look)).toBe("755\n755\n600\n");
        expect(await lab.exec(node, "journalctl --no-pager")).not.toMatch(ANY_PASSWORD);
      }
      expect(await succeeds(lab.pulumi("stack", "export"))).not.toMatch(ANY_PASSWORD);
    });

    test("the commands get in too, and a support bundle has no password", async () => {
      expect((await succeeds(cli(lab, "exec", "--", "id", "-un"))).match(/\broot$/gm)).toHaveLength(lab.nodes.length);
      const [leak, bundle] = ["/etc/rancher/k3s/registries.yaml", join(lab.scratch, "bundle.tar.gz")];
      await lab.exec("agent1", `cat >${leak}`, { stdin: `leaked: |\n  ${PASSWORD}\n  ${ROOT_PASSWORD}\n` });
      await succeeds(cli(lab, "support-bundle", "agent1", "--output", bundle));
      await lab.exec("agent1", `rm ${leak}`);
      const content = await succeeds(lab.run("tar", "-xzOf", bundle));
      expect(content).toContain("leaked:");
      expect(content).not.toMatch(ANY_PASSWORD);
    });

    test("import reads the nodes with a password, and does not print it", async () => {
      const from = ["--from", `ops@${await lab.address("server1")}`, "--key", join(lab.home, "lab-key")];
      const { output } = await lab.run("node", "dist/cli/main.js", "import", ...from, {
        env: { K3S_SSH_PASSWORD: PASSWORD },
      });
      // The node that has only su is the one left out.
      expect(output.match(/\w+: is paused.*/g)).toEqual([expect.stringMatching(/^agent3: .*cannot become root/)]);
      expect(output).toContain("--path k3s:ssh.password");
      expect(output).not.toMatch(ANY_PASSWORD);
    });
  },
});
