import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { cli, eachNode, expectRestored, snapshots } from "../support/cluster";

const flavours = { server1: "firewalld+network-manager", agent1: "ufw" };

journey("pods behind firewalld and ufw", { agents: 1, flavours, freshStack: true }, (lab) => {
  const FIREWALL_STATES = { server1: "firewall-cmd --state", agent1: "ufw status | head -n 1" };
  let blank;

  test("verify passes through both", async () => {
    await lab.exec("server1", "systemctl start firewalld NetworkManager");
    const firewallSources = await Promise.all(lab.nodes.map(async (node) => `${await lab.address(node)}/32`));
    await lab.configure((config) => Object.assign(config, { prep: { firewallSources }, verify: { timeout: 30 } }));
    blank = await snapshots(lab);
    const { output } = await lab.up();
    for (const check of ["logs", "exec", "pod-network", "packet-size", "service", "cluster-dns"])
      expect(output).toMatch(new RegExp(`passed +${check} `));
    expect(await eachNode(lab.nodes, (node) => lab.exec(node, FIREWALL_STATES[node]))).toEqual({
      server1: "running\n",
      agent1: "Status: active\n",
    });
  });

  test("without our rule for the overlay it fails, until up puts that back", async () => {
    await lab.exec("agent1", `ufw delete allow from ${await lab.address("server1")} to any port 8472 proto udp`);
    const { code, output } = await cli(lab, "verify");
    expect([code, output]).toEqual([1, expect.stringContaining("UDP 8472 from server1 does not reach agent1")]);
    expect((await lab.up("--refresh")).output).toMatch(/passed +pod-network /);
  });

  test("destroy leaves no difference", async () => {
    await lab.destroy();
    await expectRestored(lab, blank);
  });
});
