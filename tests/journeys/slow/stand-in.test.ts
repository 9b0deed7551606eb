import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";

const data = "/var/lib/rancher/k3s";
const token = "token: swordfish";

const unit = (role) => `[Service]
Type=notify
KillMode=process
Delegate=yes
TimeoutStartSec=0
Restart=always
RestartSec=5s
ExecStart=/usr/local/bin/k3s ${role}
`;

// The product plays no part here: k3s is installed by hand, as its own script would.
for (const kind of ["instant", "stand-in"] as const) {
  journey(`the ${kind} k3s keeps k3s's contract`, { servers: 2, agents: 1, k3s: kind }, (lab) => {
    const write = (node, path, stdin) => lab.exec(node, `install -D /dev/null ${path} && cat >${path}`, { stdin });
    const configure = (node, ...lines) => write(node, "/etc/rancher/k3s/config.yaml", lines.join("\n"));
    const restart = (node) => lab.exec(node, "timeout 150 systemctl restart k3s");
    const kubectl = (args, node = "server1") => lab.exec(node, `k3s kubectl --request-timeout=20s ${args}`);
    const read = async (path) => JSON.parse(await kubectl(`get --raw ${path}`));
    const members = async () => (await read("/db/info")).members.map(({ name }) => name.split("-")[0]).sort();
    const ca = (node) => lab.exec(node, `cat ${data}/server/tls/server-ca.crt`);
    let server;

    async function failsWith(node, message, ...lines) {
      await configure(node, ...lines);
      await lab.exec(node, "systemctl stop k3s; journalctl --rotate --vacuum-time=1us; systemctl start --no-block k3s");
      await eventually(async () => expect(await lab.exec(node, "journalctl --unit k3s")).toContain(message));
      await lab.exec(node, "systemctl stop k3s");
    }

    test("the first server founds a cluster", async () => {
      const asset = (name) => readFile(join(lab.mirrorDir, lab.versions.current, name));
      for (const node of lab.nodes) {
        await write(node, "/usr/local/bin/k3s", await asset("k3s"));
        await write(node, `${data}/agent/images/k3s.tar.zst`, await asset("k3s-airgap-images-amd64.tar.zst"));
        await write(node, "/etc/systemd/system/k3s.service", unit(node.replace(/\d+$/, "")));
        await lab.exec(node, "systemctl daemon-reload; mount --make-rshared /; ln -s /dev/console /dev/kmsg");
      }
      server = `server: https://${await lab.address("server1")}:6443`;
      await configure("server1", token, "cluster-init: true", "not-a-flag: only a warning on a server");
      await restart("server1");
      expect(await members()).toEqual(["server1"]);
    });

    test("a server is refused for a wrong token, other critical flags or a name in use", async () => {
      await failsWith("server2", "not authorized", server, "token: wrong");
      await failsWith("server2", "mismatched: cluster-cidr", server, token, "cluster-cidr: 10.50.0.0/16");
      await failsWith("server2", "duplicate node name found", server, token, "node-name: server1");
      await lab.exec("server2", `rm -r ${data}/server`);
    });

    test("an agent is refused for a server's flag, a wrong token, another node's name or no /dev/kmsg", async () => {
      await failsWith("agent1", "flag provided but not defined: -tls-san", server, token, "tls-san: example.org");
      await failsWith("agent1", "not authorized", server, "token: wrong");
      await failsWith("agent1", "Node password rejected", server, token, "node-name: server1");
      await lab.exec("agent1", "rm /dev/kmsg");
      await failsWith("agent1", "open /dev/kmsg", server, token);
      await lab.exec("agent1", "ln -s /dev/console /dev/kmsg");
    });

    test("with the right settings both join", async () => {
      await configure("server2", server, token);
      await write("agent1", "/etc/rancher/k3s/config.yaml.d/1.yaml", "node-label: [first=1]");
      await write("agent1", "/etc/rancher/k3s/config.yaml.d/2.yaml", "node-label+: second=2");
      await Promise.all([restart("server2"), restart("agent1")]);
      expect(await members()).toEqual(["server1", "server2"]);
      expect(await read("/api/v1/nodes/agent1")).toMatchObject({
        metadata: { labels: { first: "1", second: "2" } },
        status: { nodeInfo: { kubeletVersion: lab.versions.current } },
      });
    });

    test.runIf(kind === "stand-in")("a pod outlives a restart of its node's k3s", async () => {
      const onAgent = `--overrides='{"spec":{"nodeName":"agent1"}}'`;
      await eventually(() => kubectl(`run probe --image=busybox:1.37 ${onAgent} -- sleep 9999`));
      await eventually(() => kubectl("exec probe -- touch /tmp/mark"));
      await restart("agent1");
      expect(await eventually(() => kubectl("exec probe -- ls /tmp"))).toBe("mark\n");
    });

    test("one of two servers has no quorum", async () => {
      await lab.exec("server1", `k3s etcd-snapshot save && cp ${data}/server/db/snapshots/* /root/snapshot`);
      await lab.exec("server2", "systemctl stop k3s");
      await expect(members()).rejects.toThrow("failed to get etcd MemberList");
    });

    test("a wiped server with cluster-init founds a second cluster", async () => {
      await lab.exec("server1", `systemctl stop k3s && rm -r ${data}/server`);
      await restart("server1");
      expect(await ca("server1")).not.toBe(await ca("server2"));
    });

    test("a snapshot and its token bring the first cluster back", async () => {
      const reset = "k3s server --cluster-reset --cluster-reset-restore-path=/root/snapshot";
      await lab.exec("server1", `systemctl stop k3s && rm -r ${data}/server`);
      await expect(lab.exec("server1", `${reset} --token wrong`)).rejects.toThrow("encrypted with different token");
      await lab.exec("server1", reset);
      await restart("server1");
      expect(await ca("server1")).toBe(await ca("server2"));
      expect(await members()).toEqual(["server1"]);
      expect((await read("/api/v1/nodes")).items).toHaveLength(3);
    });
  });
}
