import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { succeeds } from "../support/cluster";
import { impactOf } from "../support/impact";

journey("the preview in words, through the real engine", { servers: 1, agents: 2, k3s: "instant" }, (lab) => {
  const urnOf = (type: string, name: string) => `**k3s:${type}::${name}`;
  const { distant, olderMinor, current } = lab.versions;

  test("the preview inside up names what is installed, once", async () => {
    await lab.configure((config) => (config.version = distant));
    const output = await succeeds(lab.pulumi("up", "--yes"));
    expect(impactOf(output)).toEqual([
      `server1: install k3s ${distant} as server`,
      `agent1, agent2: install k3s ${distant} as agent`,
    ]);
    expect(impactOf(await succeeds(lab.pulumi("preview")))).toEqual([]);
  });

  test("--target and --exclude narrow it", async () => {
    await lab.configure((config) => (config.agentConfig = { "kubelet-arg": "max-pods=99" }));
    const change = "kubelet-arg max-pods=99 added";
    const targeted = await succeeds(lab.pulumi("preview", "--target", urnOf("Install", "k3s-agent2")));
    expect(impactOf(targeted)).toEqual([`agent2: drain and restart k3s: ${change}`]);
    const withoutLast = await succeeds(lab.pulumi("preview", "--exclude", urnOf("Membership", "k3s")));
    expect(impactOf(withoutLast)).toEqual([`agent1, agent2: drain and restart one at a time: ${change}`]);
    await lab.configure((config) => delete config.agentConfig);
  });

  test("with --parallel 1, every node still finishes a step of an upgrade before any begins the next", async () => {
    await lab.configure((config) =>
      Object.assign(config, { version: current, upgrade: { via: [olderMinor], waive: "etcd-patch" } }),
    );
    const output = await succeeds(lab.pulumi("up", "--yes", "--parallel", "1"));
    const path = `${distant} → ${olderMinor} → ${current}`;
    expect(impactOf(output)).toEqual([
      `server1: at each step, snapshot, then drain and restart k3s: ${path}`,
      `agent1, agent2: drain and restart one at a time: ${path}`,
      "The API is down while server1 restarts, because it is the only server.",
    ]);
    const log = output.slice(output.lastIndexOf("Diagnostics:"));
    const upgrades = [...log.matchAll(/\[(?:server|agent)\d\] upgrading to (\S+)/g)].map(([, version]) => version);
    expect(upgrades).toEqual([olderMinor, olderMinor, olderMinor, current, current, current]);
  });
});
