import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, deployment, eachNode, etcdMembers, expectRestored, failedUp, get } from "../support/cluster";
import { invocation, readyNodes, snapshots, succeeds } from "../support/cluster";
import { bindLocalVolume, budget, cordoned, identity } from "../support/workloads";

const SERVERS = ["server1", "server2", "server3"];

journey("nodes that die, or may not go", { servers: 3, agents: 1, spare: 1 }, (lab) => {
  let [blank, original, listed] = [];

  test("a cluster comes up", async () => {
    blank = await snapshots(lab);
    await lab.configure((config) => (listed = structuredClone(config.nodes)));
    await lab.up();
  });

  // Before any addon: Pulumi 3.277 crashes when this flag makes it skip a Kubernetes provider.
  test("a node with a local volume stays installed without consent, even with --continue-on-error", async () => {
    await bindLocalVolume(lab, "server2");
    await lab.configure((config) => delete config.nodes.server1 && delete config.nodes.server2);
    const output = await failedUp(lab, "--continue-on-error");
    expect(output).toContain("server2: it holds the local volumes of the claims default/photos");
    expect(output).toContain("Nothing is deleted in this run");
    for (const server of SERVERS) expect(await etcdMembers(lab, server)).toEqual(SERVERS);
  });

  test("listed again, both carry on, and the cluster takes an addon", async () => {
    await lab.configure((config) => {
      config.nodes = listed;
      config.addons = { manifests: { web: { objects: [deployment("web", 1)] } } };
    });
    await lab.up();
    expect(await readyNodes(lab)).toEqual(["agent1", ...SERVERS]);
    original = await identity(lab);
    await lab.kubectl("delete", "pvc/photos", "pv/disk");
  });

  test("a drain that a budget blocks names it, and uncordons", async () => {
    await lab.kubectl("apply", "-f", "-", { stdin: JSON.stringify(budget(1)) });
    const nodeName = await eventually(async () => {
      const pods = (await get(lab, "pods", "-l", "app=web")).items;
      expect(pods.map(({ status }) => status.phase)).toEqual(["Running"]);
      return pods[0].spec.nodeName;
    });
    const before = await invocation(lab, nodeName);
    await lab.configure((config) => {
      config.nodes[nodeName].config = { "kubelet-arg": "max-pods=100" };
      config.upgrade = { drain: { timeout: 3 } };
    });
    expect(await failedUp(lab)).toContain("The PodDisruptionBudget default/keep-web allows no disruption");
    expect(await cordoned(lab)).toEqual([]);
    expect(await invocation(lab, nodeName)).toBe(before);
    await lab.kubectl("delete", "pdb", "keep-web");
    await lab.configure((config) => delete config.nodes[nodeName].config && delete config.upgrade);
  });

  test("three stopped servers are brought back", async () => {
    await eachNode(SERVERS, (node) => lab.exec(node, "systemctl stop k3s"));
    await lab.pulumi("refresh", "--yes", "--skip-preview", "--target", "**Install::**");
    await lab.up();
    expect(await succeeds(cli(lab, "status"))).toContain("etcd has 3 members");
  });

  test("a dead server is swapped for a spare in one edit", async () => {
    const host = await lab.address("spare1");
    await lab.stop("server2");
    await lab.configure((config) => {
      delete config.nodes.server2;
      config.nodes.spare1 = { host, role: "server" };
      config.removal = { lost: "server2" };
    });
    await lab.up();
    expect(await etcdMembers(lab, "spare1")).toEqual(["server1", "server3", "spare1"]);
    expect(await lab.kubectl("get", "nodes,secrets", "-A", "-o", "name")).not.toContain("server2");
  });

  test("the first server, wiped, rejoins the same cluster once its new key is pinned", async () => {
    await lab.wipe("server1");
    const { output } = await lab.pulumi("refresh", "--yes", "--skip-preview", "--target", "**Claim::**");
    expect(output).toContain("pin it as k3s:nodes.server1.ssh.hostKey");
    const hostKey = await lab.hostKey("server1");
    await lab.configure((config) => (config.nodes.server1.ssh = { hostKey }));
    await lab.up();
    expect(await identity(lab)).toEqual(original);
    expect(await etcdMembers(lab, "server3")).toEqual(["server1", "server3", "spare1"]);
  });

  test("destroy spares a filesystem under a pod's volumes, and says where one stays mounted", async () => {
    const [volume, disk] = [
      "/var/lib/kubelet/pods/0a1b/volumes/kubernetes.io~csi/my data/mount",
      "/var/lib/rancher/k3s/storage",
    ];
    await lab.exec(
      "agent1",
      `mkdir -p /srv/data '${volume}' ${disk}; echo kept >/srv/data/file; mount --bind /srv/data '${volume}'; mount --bind /srv/data ${disk}`,
    );
    const { code, output } = await lab.pulumi("destroy", "--yes", "--skip-preview");
    expect(code).not.toBe(0);
    expect(output).toContain(`${disk} is still mounted`);
    await lab.exec("agent1", `umount ${disk}`);
    await lab.destroy();
    expect(await lab.exec("agent1", "cat /srv/data/file")).toBe("kept\n");
    await expectRestored(lab, blank, ["agent1"]);
  });

  test("a join that cannot succeed names its cause, and destroy still leaves no difference", async () => {
    await lab.configure((config) => {
      const agent1 = { ...listed.agent1, config: { "kubelet-arg": ["no-such-flag=1"] } };
      config.nodes = { server3: listed.server3, agent1 };
      delete config.removal;
    });
    expect(await failedUp(lab)).toMatch(/agent1: k3s fails to start:[^]*no-such-flag/);
    await lab.destroy();
    await expectRestored(lab, blank, ["server3", "agent1"]);
  });
});
