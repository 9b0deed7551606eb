import { expect, test } from "vitest";
import { differences, journey } from "../../lab/harness";
import { cli, eachNode, failedUp, get, invocation, readyNodes, snapshots, succeeds } from "../support/cluster";
import { foreignLayouts } from "../support/foreign-layouts";
import { installByHand, lifeOf } from "../support/foreign-cluster";

const ALL = ["agent1", "agent2", "agent3", "server1", "server2", "server3"];

journey("a cluster that other installers built is adopted", { servers: 3, agents: 3 }, (lab) => {
  const life = () => lifeOf(lab);
  let [blank, original] = [];

  test("each node is installed by hand in another installer's layout", async () => {
    blank = await snapshots(lab);
    await installByHand(lab, foreignLayouts(await lab.address("server1")), lab.versions.olderPatch);
    original = await life();
    await lab.configure((config) =>
      Object.assign(config, { version: lab.versions.olderPatch, serverConfig: { disable: "traefik" } }),
    );
  });

  test("it is refused untouched without adopt, and while the stack file disagrees", async () => {
    const files = async () =>
      JSON.stringify(
        await eachNode(ALL, (node) =>
          lab.exec(node, "find /etc /usr/local /var/lib/k3s-pulumi -type f -exec cksum {} + 2>&1 || :"),
        ),
      );
    const before = await files();
    expect(await failedUp(lab)).toContain("k3s:adopt");
    await lab.configure((config) => (config.adopt = true));
    expect(await failedUp(lab)).toContain(
      "server1: k3s:network.podCidr is 10.42.0.0/16, but the live value is 10.52.0.0/16",
    );

    await lab.configure((config) => (config.network = { podCidr: "10.52.0.0/16" }));
    const report = await succeeds(cli(lab, "status"));
    expect(report).toContain(`agent2 runs k3s ${lab.versions.olderPatch} as the Node old-name, by k3s-node.service`);
    expect(report).toContain("flag write-kubeconfig-mode: 644 -> unset");
    expect(report).toContain("moves aside /etc/systemd/system/k3s-node.service.d/http_proxy.conf");
    expect(report).not.toContain("fifty%off");
    expect(await files()).toBe(before);
  });

  test("up takes it over, and no pod restarts", async () => {
    await lab.up();
    expect(await life()).toEqual(original);
    expect(await readyNodes(lab)).toEqual(["agent1", "agent3", "old-name", "server1", "server2", "server3"]);
    expect(await lab.exec("agent2", "cd /etc/systemd/system; ls -d k3s*")).toBe("k3s-agent.service\n");
    expect(await lab.exec("agent2", "grep -c make-rshared /etc/rc.local")).toBe("1\n");
    await lab.refresh("--expect-no-changes");
  });

  test("with the state lost, adopt takes our own nodes back with no restart", async () => {
    const before = await eachNode(ALL, (node) => invocation(lab, node));
    await succeeds(lab.pulumi("stack", "rm", "--force", "--preserve-config", "--yes"));
    await succeeds(lab.pulumi("stack", "init", "lab"));
    await lab.up();
    expect(await eachNode(ALL, (node) => invocation(lab, node))).toEqual(before);
    expect(await life()).toEqual(original);
  });

  test("it is then upgraded", async () => {
    await lab.configure((config) => Object.assign(config, { version: "1.34.3", upgrade: { maxUnavailable: 3 } }));
    await lab.up();
    expect((await get(lab, "nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion)).toEqual(
      ALL.map(() => lab.versions.current),
    );
    expect((await life()).uid).toBe(original.uid);
  });

  test("destroy needs consent, and then removes all of k3s", async () => {
    expect((await lab.pulumi("destroy", "--yes", "--skip-preview")).code).not.toBe(0);
    await lab.exec("agent1", "systemctl is-active k3s-agent");
    await lab.configure((config) => (config.removal = { destroyAdopted: true }));
    await lab.up();
    await lab.destroy();
    const after = await snapshots(lab);
    const left = ALL.flatMap((node) => differences(blank[node], after[node]));
    // The first installer's shared mounts and its now empty /etc/rancher are in no ledger.
    const ofK3s = left.filter(
      (line) =>
        !/^mount (\/usr\/lib\/k3s-stand-in|\/var\/lib\/rancher) /.test(line) &&
        /k3s|rancher|kube|cni|flannel/i.test(line),
    );
    expect(ofK3s).toEqual(ALL.map(() => "file /etc/rancher: absent => d 755 root:root"));
  });
});
