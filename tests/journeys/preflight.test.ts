import { expect, test } from "vitest";
import { journey } from "../lab/harness";
import { expectRestored, failedUp, snapshots } from "./support/cluster";

journey("preflight", { servers: 1, agents: 3, k3s: "instant" }, (lab) => {
  const listen = "systemd-run --quiet --unit squatter socat TCP-LISTEN:10250,fork /dev/null";

  test("a bad fleet gives one report, and no machine is changed", async () => {
    const foreignK3s =
      "printf '[Service]\\nExecStart=/usr/local/bin/k3s agent\\n' >/etc/systemd/system/k3s-agent.service";
    await Promise.all([
      lab.exec("agent1", listen),
      lab.exec("agent2", foreignK3s),
      lab.exec("agent3", "mv /etc/sudoers.d/ops /root"),
      lab.exec("server1", "ip address add 10.99.9.1/16 dev eth0"),
    ]);
    await lab.configure(({ nodes }) => {
      nodes.twin = { host: "10.99.9.1", role: "agent" };
      nodes.agent2.address = "10.99.9.2";
    });
    const before = await snapshots(lab);

    const report = await failedUp(lab);
    expect(report).toContain("Preflight found 5 problems on 4 nodes");
    expect(report).toMatch(/agent1 \[ports\]: .*10250\/tcp/);
    expect(report).toMatch(/agent2 \[foreign-k3s\]: .*k3s-agent\.service/);
    expect(report).toMatch(/agent2 \[address\]: .*10\.99\.9\.2/);
    expect(report).toMatch(/agent3 \[ssh\]: sudo asks for a password/);
    expect(report).toMatch(/twin \[duplicate-machine\]: .*server1/);
    await expectRestored(lab, before);
  });

  test("a finding can be waived for one node, and a node's own k3s is no finding later", async () => {
    await lab.exec("server1", "mkdir -p /var/lib/rancher/k3s/server/db");
    await lab.configure((config) => {
      config.nodes = { server1: { ...config.nodes.server1, preflight: { waive: "leftovers" } } };
    });
    expect((await lab.up()).output).toContain("[server1] waived leftovers");
  });

  test("a node that is added is examined too, and so is a release that the old ones cannot run", async () => {
    const isV1 = (await lab.exec("server1", "stat -fc %T /sys/fs/cgroup")).trim() !== "cgroup2fs";
    await lab.configure(async (config) => {
      config.nodes.agent1 = { host: await lab.address("agent1"), role: "agent" };
      delete config.nodes.server1.preflight;
      config.version = "v1.35.0+k3s1";
    });
    const report = await failedUp(lab);
    expect(report).toContain("agent1 [ports]");
    expect(report).not.toMatch(/server1.* \[(ports|foreign-k3s|leftovers)\]/);
    expect(report.includes("agent1, server1 [cgroup-version]")).toBe(isV1);
  });
});
