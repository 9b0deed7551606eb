import { afterAll, test } from "vitest";
import { journey } from "../../lab/harness";
import { Hypervisors } from "../../lab/hypervisor";
import { releasedProject } from "../support/released-code";
import { built, saveLedgers, saveStack } from "./recording";

// server1 is a container that exists, agent1 comes from a pool, and spare1 is their hypervisor.
journey("containers on Proxmox", { servers: 1, agents: 1, spare: 1, k3s: "instant" }, (lab) => {
  const hypervisors = new Hypervisors(lab, ["spare1"]);
  afterAll(() => hypervisors.close());

  test("record", async () => {
    const cwd = await releasedProject(lab, built);
    const [server, agent, hypervisor] = await Promise.all(lab.nodes.map((node) => lab.address(node)));
    await hypervisors.start();
    await hypervisors.writeConf(
      "spare1",
      101,
      `arch: amd64\nnet0: name=eth0,ip=${server}/16\nlxc.cap.drop: sys_time\n`,
    );
    await lab.configure((config) => {
      const machines = { create: "container", hypervisors: "spare1", firstId: 201, addresses: `${agent}-${agent}/16` };
      config.nodes = { server1: { host: server, role: "server", proxmox: { hypervisor: "spare1", id: 101 } } };
      config.dataDir = "/var/lib/k3s-data";
      config.proxmox = {
        ssh: config.ssh,
        hypervisors: { spare1: { host: hypervisor } },
        endpoint: hypervisor,
        apiToken: "k3s@pve!lab=throwaway",
        defaults: { image: `http://${hypervisor}/debian-12.tar.zst`, keys: "ssh-ed25519 AAAA throwaway" },
        pools: { w: { count: 1, role: "agent", ssh: { user: "ops" }, proxmox: machines } },
      };
    });
    await lab.up({ cwd, env: hypervisors.env });
    await saveStack(lab, "proxmox", cwd);
    await saveLedgers(lab, "proxmox", ["server1", "spare1"]);
  });
});
