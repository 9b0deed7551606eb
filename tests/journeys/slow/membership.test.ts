import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import {
  cli,
  deployment,
  eachNode,
  etcdMembers,
  expectRestored,
  failedUp,
  get,
  invocation,
  readyNodes,
  rebuild,
  snapshots,
  succeeds,
} from "../support/cluster";

const SERVERS = ["server1", "server2", "server3"];

const localVolume = (node: string) => ({
  apiVersion: "v1",
  kind: "List",
  items: [
    {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: "disk" },
      spec: {
        capacity: { storage: "1Gi" },
        accessModes: ["ReadWriteOnce"],
        local: { path: "/srv" },
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [
              { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [node] }] },
            ],
          },
        },
      },
    },
    {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "photos" },
      spec: {
        volumeName: "disk",
        storageClassName: "",
        accessModes: ["ReadWriteOnce"],
        resources: { requests: { storage: "1Gi" } },
      },
    },
  ],
});

journey("nodes come, go, die and are restored", { servers: 3, agents: 2, spare: 1 }, (lab) => {
  const identity = async () => ({
    uid: (await get(lab, "namespace", "kube-system")).metadata.uid,
    workload: (await get(lab, "deployment", "web")).metadata.uid,
    ca: await lab.kubectl(
      "config",
      "view",
      "--raw",
      "-o",
      "jsonpath={.clusters[0].cluster.certificate-authority-data}",
    ),
  });
  let [blank, original, listed] = [];

  test("a cluster comes up", async () => {
    blank = await snapshots(lab);
    await lab.configure((config) => (listed = structuredClone(config.nodes)));
    await lab.up();
  });

  test("a node with a local volume goes only with consent", async () => {
    await lab.kubectl("apply", "-f", "-", { stdin: JSON.stringify(localVolume("server2")) });
    await eventually(async () => expect((await get(lab, "pv", "disk")).status.phase).toBe("Bound"));
    await lab.configure((config) => delete config.nodes.server1 && delete config.nodes.server2);
    expect(await failedUp(lab)).toContain("server2: it holds the local volumes of the claims default/photos");
    expect(await etcdMembers(lab, "server3")).toEqual(SERVERS);
  });

  // Before any addon: Pulumi 3.277 crashes when this flag makes it skip a Kubernetes provider.
  test("a node that was refused its leave stays installed, even with --continue-on-error", async () => {
    expect(await failedUp(lab, "--continue-on-error")).toContain("it has not left the cluster, so it stays installed");
    for (const server of SERVERS) expect(await etcdMembers(lab, server)).toEqual(SERVERS);
  });

  test("listed again, both carry on, and the cluster takes an addon", async () => {
    await lab.configure((config) => {
      config.nodes = listed;
      config.addons = { manifests: { web: { objects: [deployment("web", 1)] } } };
    });
    await lab.up();
    expect(await readyNodes(lab)).toEqual(["agent1", "agent2", ...SERVERS]);
    original = await identity();
  });

  test("an agent that is powered off goes only when it is declared lost", async () => {
    await lab.stop("agent2");
    await lab.configure((config) => delete config.nodes.agent2);
    expect(await failedUp(lab)).toMatch(/agent2: cannot reach[^]*k3s:removal.lost/);
    await lab.configure((config) => (config.removal = { lost: "agent2" }));
    await lab.up();
    expect(await lab.kubectl("get", "nodes,secrets", "-A", "-o", "name")).not.toContain("agent2");
  });

  test("three servers shrink to one, without the founder, and their machines are as before", async () => {
    await lab.configure((config) => {
      delete config.nodes.server1;
      delete config.nodes.server2;
      config.removal = { discardVolumes: "server2" };
    });
    await lab.up();
    expect(await etcdMembers(lab, "server3")).toEqual(["server3"]);
    expect(await readyNodes(lab)).toEqual(["agent1", "server3"]);
    expect(await identity()).toEqual(original);
    expect(await lab.exec("agent1", "cat /etc/rancher/k3s/config.yaml.d/10-join.yaml")).toContain(
      await lab.address("server3"),
    );
    await expectRestored(lab, blank, ["server1", "server2"]);
  });

  test("one grows back to three, and no running node restarts", async () => {
    const before = await eachNode(["server3", "agent1"], (node) => invocation(lab, node));
    await lab.configure((config) => Object.assign(config.nodes, { server1: listed.server1, server2: listed.server2 }));
    await lab.up();
    expect(await etcdMembers(lab, "server1")).toEqual(SERVERS);
    expect(await eachNode(["server3", "agent1"], (node) => invocation(lab, node))).toEqual(before);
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
  });

  test("three blank machines are not founded anew, and restore brings the data back", async () => {
    const file = join(lab.scratch, "backup.age");
    await lab.kubectl("create", "configmap", "precious", "--from-literal=answer=42");
    await succeeds(cli(lab, "snapshot", file));
    await rebuild(lab, "server1", "server3", "spare1");
    expect(await failedUp(lab)).toContain("Bring it back from a snapshot with `k3s-pulumi restore`");

    expect((await cli(lab, "restore", file)).output).toContain("Nothing was changed");
    await succeeds(cli(lab, "restore", file, "--yes"));
    expect((await get(lab, "configmap", "precious")).data).toEqual({ answer: "42" });
    expect(await identity()).toEqual(original);
    expect(await etcdMembers(lab, "server3")).toEqual(["server1", "server3", "spare1"]);
    expect(await readyNodes(lab)).toEqual(["agent1", "server1", "server3", "spare1"]);
  });

  test("the founder, wiped, rejoins the same cluster once its new key is pinned", async () => {
    await lab.wipe("server1");
    const { output } = await lab.pulumi("refresh", "--yes", "--skip-preview", "--target", "**Claim::**");
    expect(output).toContain("pin it as k3s:nodes.server1.ssh.hostKey");
    const hostKey = await lab.hostKey("server1");
    await lab.configure((config) => (config.nodes.server1.ssh = { hostKey }));
    await lab.up();
    expect(await identity()).toEqual(original);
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
});
