import { expect, test } from "vitest";
import { differences, eventually, journey } from "../../lab/harness";
import { cli, eachNode, get, invocation, readyNodes } from "../support/cluster";
import { shortenShutdown, snapshots, succeeds } from "../support/cluster";
import { impactOf } from "../support/impact";
import { installPackage, PACKAGE, publishPackage } from "../support/package-upgrades";
import { budget, cordoned, identity, startProbe, webServers } from "../support/workloads";

const SERVERS = ["server1", "server2", "server3"];
const ALL = ["agent1", "agent2", ...SERVERS];
const PATCHED = ["agent1", "server2"];

journey("a week in the life of three servers and two agents", { servers: 3, agents: 2 }, (lab) => {
  const { distant, olderMinor, olderPatch, current } = lab.versions;
  const [first, ...via] = distant ? [distant, olderMinor] : [olderMinor ?? olderPatch];
  let [before, original, stopProbe] = [];

  async function changedBy(work, read, nodes = ALL) {
    const earlier = await eachNode(nodes, read);
    const result = await work();
    const later = await eachNode(nodes, read);
    return { result, changed: nodes.filter((node) => earlier[node] !== later[node]) };
  }

  /** Runs `up` with its preview. Gives what the preview said, and the nodes whose k3s was then restarted. */
  async function apply(edit, nodes = ALL) {
    await lab.configure(edit);
    const up = () => succeeds(lab.pulumi("up", "--yes"));
    const { result, changed } = await changedBy(up, (node) => invocation(lab, node), nodes);
    return { said: impactOf(result), restarted: changed };
  }

  test("the cluster starts on an old release, with a workload under a disruption budget", async () => {
    await installPackage(lab, PATCHED);
    await eachNode(["agent1", "agent2"], (node) => lab.exec(node, "mkdir /srv/disk; echo kept >/srv/disk/name"));
    await shortenShutdown(lab, PATCHED);
    before = await snapshots(lab);
    await lab.configure((config) => {
      config.version = first;
      config.addons = { manifests: { web: { objects: [...webServers(), budget(1)] } } };
      config.groups = { storage: {} };
      for (const node of ["agent1", "agent2"]) config.nodes[node].groups = ["storage"];
    });
    await lab.up();
    original = await identity(lab);
    stopProbe = await startProbe(lab, SERVERS, { fetches: true });
  });

  test("a group gets a label", async () => {
    expect(await apply((config) => (config.groups.storage.labels = { disk: "ssd" }))).toEqual({
      said: ["agent1, agent2: label disk=ssd added; no restart"],
      restarted: [],
    });
    expect(await lab.kubectl("get", "nodes", "-l", "disk=ssd", "-o", "name")).toBe("node/agent1\nnode/agent2\n");
  });

  test("and a mount", async () => {
    const mounts = [{ path: "/mnt/data", source: "/srv/disk" }];
    expect(await apply((config) => (config.groups.storage.prep = { mounts }))).toEqual({
      said: ["agent1, agent2: mount /mnt/data added; no restart"],
      restarted: [],
    });
    expect(await lab.exec("agent2", "cat /mnt/data/name")).toBe("kept\n");
  });

  test("patch reboots the two nodes that need it", async () => {
    await publishPackage(lab, "1.1", { needsReboot: true });
    const patch = () => succeeds(cli(lab, "patch", "--yes"));
    const { result, changed } = await changedBy(patch, (node) => lab.exec(node, "cat /proc/sys/kernel/random/boot_id"));
    expect(changed).toEqual(PATCHED);
    for (const node of PATCHED) expect(result).toContain(`[${node}] ${PACKAGE} 1.0 → 1.1`);
    expect(await lab.exec("agent1", "cat /mnt/data/name")).toBe("kept\n");
    expect([await readyNodes(lab), await cordoned(lab)]).toEqual([ALL, []]);
  });

  test("a node in maintenance is drained, and may be switched off", async () => {
    const { said, restarted } = await apply((config) => (config.nodes.agent2.maintenance = true));
    expect([said, restarted]).toEqual([[expect.stringMatching(/^agent2: drain, and keep cordoned/)], []]);
    expect(await cordoned(lab)).toEqual(["agent2"]);
    expect((await get(lab, "pods", "--field-selector", "spec.nodeName=agent2")).items).toEqual([]);

    await lab.stop("agent2");
    await lab.up("--refresh", "--expect-no-changes");
  });

  test("it comes back", async () => {
    await lab.start("agent2");
    await eventually(() => lab.exec("agent2", "systemctl is-active k3s-agent"), { timeout: 120_000 });
    const { said, restarted } = await apply((config) => delete config.nodes.agent2.maintenance);
    expect([said, restarted]).toEqual([[expect.stringMatching(/^agent2: .*uncordon/)], []]);
    expect([await readyNodes(lab), await cordoned(lab)]).toEqual([ALL, []]);
  });

  test("one up walks through the releases to the current one", async () => {
    const edit = (config) => Object.assign(config, { version: current, upgrade: { via, waive: "etcd-patch" } });
    const path = [first, ...via, current].join(" → ");
    const snapshot = `${via.length > 0 ? "at each step, " : ""}snapshot`;
    expect(await apply(edit)).toEqual({
      said: [
        `server1, server2, server3: ${snapshot}, then drain and restart one at a time: ${path}`,
        `agent1, agent2: drain and restart one at a time: ${path}`,
      ],
      restarted: ALL,
    });
    const versions = (await get(lab, "nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion);
    expect([versions, await cordoned(lab)]).toEqual([ALL.map(() => current), []]);
    expect(await identity(lab)).toEqual(original);
  });

  test("all week, two servers answered, a replica was ready and the page was served", async () => {
    const rounds = await stopProbe();
    expect(rounds.length).toBeGreaterThan(100);
    expect.soft(rounds.filter(({ answering }) => answering < 2)).toEqual([]);
    expect.soft(rounds.filter(({ served }) => served === 0)).toEqual([]);
    expect(rounds.filter(({ available }) => available === 0)).toEqual([]);
  });

  test("destroy leaves no difference but the patched package", async () => {
    await lab.destroy();
    const left = await eachNode(ALL, async (node) => differences(before[node], await lab.snapshot(node)));
    expect(ALL.filter((node) => left[node].length > 0)).toEqual(PATCHED);
    expect(ALL.flatMap((node) => left[node].filter((line) => !line.includes(PACKAGE)))).toEqual([]);
  });
});
