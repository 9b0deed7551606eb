import { expect, test } from "vitest";
import { eventually } from "../../lab/harness";
import { cli, eachNode, failedUp, succeeds } from "../support/cluster";
import { flavourSuite, k3sProcess } from "../support/flavours";

const TEXT = `it's "$HOME" \\ \`id\` 100%`;
const READ_ONLY = ["server1", "agent1"];

flavourSuite("OpenRC with BusyBox, a read-only /usr, and uutils", {
  nodes: {
    server1: { flavour: "openrc+busybox+read-only-usr", settings: { env: { NOTE: TEXT } } },
    agent1: { flavour: "read-only-usr" },
    agent2: { flavour: "uutils" },
    agent3: {
      flavour: "openrc+busybox",
      settings: { prep: { mounts: [{ path: "/mnt/my data", source: "/srv", options: ["ro"] }] } },
    },
  },

  beforeInstall(lab) {
    test("the flavours have their own tools, and preflight reports all that they lack", async () => {
      expect(await lab.exec("server1", "readlink /bin/sh /bin/rm")).toBe("/bin/busybox\n/bin/busybox\n");
      expect(await lab.exec("agent2", "/bin/rm --version")).not.toContain("GNU");

      const programs = "/usr/bin/flock /usr/bin/tar";
      await lab.exec("agent3", `for path in ${programs}; do mv $path $path.away; done`);
      await lab.configure((config) => {
        for (const node of READ_ONLY) config.nodes[node].prep = { packages: ["fish", "socat"] };
      });
      const output = await failedUp(lab);
      expect(output).toContain("agent1, server1 [packages]: its /usr is read-only, so fish of prep.packages cannot be");
      expect(output).toContain("agent3 [programs]: it lacks flock and tar.");
      await lab.exec("agent3", `for path in ${programs}; do mv $path.away $path; done`);
      await lab.configure((config) => READ_ONLY.forEach((node) => delete config.nodes[node].prep));
    });
  },

  whileInstalled(lab) {
    test("k3s is in /opt/bin only where /usr is read-only", async () => {
      const binary = (node: string) => lab.exec(node, "ls /opt/bin/k3s /usr/local/bin/k3s 2>/dev/null || :");
      expect(await eachNode(lab.nodes, binary)).toEqual({
        server1: "/opt/bin/k3s\n",
        agent1: "/opt/bin/k3s\n",
        agent2: "/usr/local/bin/k3s\n",
        agent3: "/usr/local/bin/k3s\n",
      });
    });

    test("OpenRC gives k3s its environment and mounts, starts it again, and rotates its log", async () => {
      const [pid] = (await k3sProcess(lab, "server1")).split(" ");
      expect((await lab.exec("server1", `cat /proc/${pid}/environ`)).split("\0")).toContain(`NOTE=${TEXT}`);
      await lab.exec("server1", "rc-service cgroups status");

      const before = await k3sProcess(lab, "agent3");
      await lab.exec("agent3", `umount '/mnt/my data'; kill -9 ${before.split(" ")[0]}`);
      await eventually(async () => expect(await k3sProcess(lab, "agent3")).not.toBe(before), { timeout: 30_000 });
      expect(await lab.exec("agent3", "findmnt -no OPTIONS '/mnt/my data'")).toMatch(/^ro,/);

      const settings = "/etc/conf.d/k3s-agent";
      await lab.exec("agent3", `echo healthcheck_timer=1 log_bytes=100 >${settings}; rc-service k3s-agent restart`);
      const isRotated = "test -s /var/log/k3s-agent.log.1 && test ! -s /var/log/k3s-agent.log";
      await eventually(() => lab.exec("agent3", isRotated), { timeout: 30_000 });
      await lab.exec("agent3", `rm ${settings}; rc-service k3s-agent restart`);
    });

    test.each(READ_ONLY)("patch refuses the read-only %s", async (node) => {
      const { code, output } = await cli(lab, "patch", node, "--yes");
      expect([code, output]).toEqual([1, expect.stringContaining("its /usr is read-only")]);
      expect(await succeeds(cli(lab, "exec", node, "--", "k3s", "--version"))).toContain("k3s version");
    });
  },
});
