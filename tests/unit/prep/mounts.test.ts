import { describe, expect, test } from "vitest";
import { parseCluster } from "../../../config/parse";
import { describeImpact } from "../../../providers/common/impact";
import { systemEffects } from "../../../providers/procedures/preview/system-changes";
import { parseMountTable } from "../../../providers/host/os/mounts";
import { mountUnitOf, renderMountUnit } from "../../../providers/host/os/systemd-mounts";
import { definitionOf, mountSubject } from "../../../providers/host/prep/mounts";
import { mountedAt, mountKind } from "../../../providers/host/prep/mounts/mounted";
import { mayFormat, planMounts } from "../../../providers/host/prep/mounts/plan";
import { hidingRefusal, sourceRefusal } from "../../../providers/host/prep/mounts/refusals";
import { requireFilesInReach } from "../../../providers/host/prep/system/files";
import { planRemoval, requireTreesInReach } from "../../../providers/host/teardown/tree";
import { minimal, mistakesIn, server } from "../config/mistakes";
import { recordedMachine } from "./recorded-machine";

const disk = { path: "/data", source: "LABEL=data" };
const stack = (...mounts) => ({ ...minimal, prep: { mounts } });

describe("an entry", () => {
  test.each([
    [{ path: "/data/", source: 'label="my data"' }, "What=/dev/disk/by-label/my\\x20data\nWhere=/data\nOptions=nofail"],
    [
      { ...disk, source: "UUID=ab-12", type: "xfs", options: "defaults, noatime" },
      "by-uuid/ab-12\nWhere=/data\nType=xfs\nOptions=noatime,nofail",
    ],
    [{ ...disk, source: "[2001:db8::1]:/" }, "What=[2001:db8::1]:/\nWhere=/data\nType=nfs\n"],
    [
      { path: "/100%", source: "/srv/a b", options: "ro" },
      "What=/srv/a b\nWhere=/100%%\nType=none\nOptions=bind,ro,nofail",
    ],
  ])("%j becomes a unit", (typed, unit) => {
    expect(renderMountUnit(definitionOf(parseCluster(stack(typed)).prep.mounts[0]))).toContain(unit);
  });

  test.each([
    [[{ ...disk, path: "/var/log" }], "[0].path: belongs to the operating system"],
    [[{ ...disk, path: "/etc/ssh" }], "[0].path: belongs to the operating system"],
    [[{ ...disk, path: "/a\n[Service]" }], "[0].path: must not contain"],
    [[{ ...disk, source: "sdb" }], "[0].source: must be a disk"],
    [[{ path: "/data" }], "[0].source: is required"],
    [[{ ...disk, source: "/data/a" }], "[0].source: is at or below path"],
    [[{ ...disk, source: "/srv/disk.img", type: "ext4" }], "[0].type: does not fit"],
    [[{ ...disk, type: "ext4", format: true }], "[0].format: needs a source that a blank disk has"],
    [[{ ...disk, source: "/dev/sdb", format: true }], "[0].format: needs a type"],
    [[{ ...disk, source: "nas:/a", format: true }], "[0].format: is only for a disk"],
    [[{ ...disk, options: "x-systemd.automount" }], "[0].options: must not have"],
    [[{ ...disk, path: "/var/lib/rancher", options: "noexec" }], "[0].options: has noexec"],
    [[disk, disk], "[1]: lists /data a second time"],
  ])("%j is refused", (mounts, message) => {
    expect(mistakesIn(stack(...mounts))).toEqual([expect.stringContaining(`k3s:prep.mounts${message}`)]);
  });

  test("cannot wait for one that waits for it", () => {
    expect(mistakesIn(stack({ path: "/a", source: "/b/x" }, { path: "/b", source: "/a/x" }))).toHaveLength(2);
  });

  test("replaces an inherited one as a whole, so that consent to format never passes to another disk", () => {
    const shared = stack({ path: "/data", source: "/dev/sdb", type: "ext4", format: true });
    const nodes = { cp1: { ...server, prep: { mounts: { path: "/data", source: "/dev/sdc" } } } };
    expect(parseCluster({ ...shared, nodes }).nodes[0].prep.mounts).toEqual([
      { path: "/data", source: "/dev/sdc", format: false },
    ]);
  });
});

test("a unit's name is escaped as systemd does it", () => {
  expect(mountUnitOf("/.a/b-c d/.é_:")).toBe("\\x2ea-b\\x2dc\\x20d-.\\xc3\\xa9_:.mount");
});

test("the mount table gives each source and its flags", () => {
  const line = "36 35 8:16 / /a\\040b rw,noatime shared:1 master:2 - ext4 /dev/sdb rw,discard\n";
  expect(parseMountTable(line)).toEqual([{ path: "/a b", type: "ext4", source: "/dev/sdb", flags: ["rw", "noatime"] }]);
});

describe("the plan", () => {
  const [SAME, OTHER] = [true, false].map((isSame) => ({ source: "/dev/sdb", flags: ["rw"], isSame }));
  const below = { path: "/data/sub", source: "nas:/a" };
  const kubelet = { path: "/var/lib/kubelet", source: "/data/kubelet" };
  const found = (saved, mounted, hasJoined = true) => ({
    saved,
    mounted: new Map<string, typeof SAME>(Object.entries(mounted)),
    hasJoined,
  });
  const both = (other) => ({ "/data": SAME, [other.path]: SAME });

  // prettier-ignore
  test.each([
    ["a new mount", [disk], [], {}, [], []],
    ["no change", [disk], [disk], { "/data": SAME }, [], []],
    ["a lost mount", [disk], [disk], {}, [], []],
    ["another name for the same disk", [{ ...disk, source: "/dev/sdb" }], [disk], { "/data": SAME }, [], []],
    ["a removal", [], [disk], { "/data": SAME }, ["/data"], ["/data"]],
    ["the removal of one that is not mounted", [], [disk], {}, ["/data"], []],
    ["the removal of one that we found mounted", [], [{ ...disk, found: true }], { "/data": SAME }, ["/data"], []],
    ["another disk", [{ ...disk, source: "/dev/sdc" }], [disk], { "/data": OTHER }, ["/data"], ["/data"]],
    ["a flag lost by hand", [{ ...disk, options: ["ro"] }], [{ ...disk, options: ["ro"] }], { "/data": SAME }, ["/data"], ["/data"]],
    ["options above another", [{ ...disk, options: ["discard"] }, below], [disk, below], both(below), ["/data/sub", "/data"], ["/data/sub", "/data"]],
    ["options under k3s's data", [{ ...disk, options: ["discard"] }, kubelet], [disk, kubelet], both(kubelet), [], ["/data"]],
  ])("for %s", (_title, wanted, saved, mounted, leaving, inUse) => {
    const plan = planMounts(wanted, found(saved, mounted));
    expect({ ...plan, leaving: plan.leaving.map(({ path }) => path) }).toEqual({ refusals: [], leaving, inUse });
  });

  test("never takes k3s's data from a node that is in the cluster, even while its disk is missing", () => {
    for (const mounted of [both(kubelet), {}]) {
      expect(planMounts([kubelet], found([disk, kubelet], mounted)).refusals).toEqual([
        expect.stringContaining("/data holds k3s's data"),
      ]);
      expect(planMounts([kubelet], found([disk, kubelet], mounted, false)).refusals).toEqual([]);
    }
    expect(mayFormat(disk, found([disk, kubelet], {}))).toBe(false);
    expect(mayFormat(disk, found([disk], {}))).toBe(true);
  });

  test("leaves a mount of k3s's data that it found only to fstab", () => {
    const data = { path: "/var/lib/rancher", source: "LABEL=data", found: true };
    const refusals = (inFstab) => planMounts([], { ...found([data], { [data.path]: SAME }), inFstab }).refusals;
    expect(refusals([])).toEqual([expect.stringContaining("Put its line back in /etc/fstab")]);
    expect(refusals([data.path])).toEqual([]);
  });

  test("refuses to cover what someone else has mounted, and undo leaves that", () => {
    for (const saved of [[], [disk]])
      expect(planMounts([disk], found(saved, { "/data": OTHER })).refusals).toEqual([
        expect.stringContaining("has /dev/sdb mounted"),
      ]);
    expect(mountKind.undo("/data", OTHER, disk, {}).script).toBeUndefined();
  });
});

test.each([
  [{ blank: "yes\n", filesystem: "" }, {}, "format: true"],
  [{ blank: "", filesystem: "" }, { format: true }, "is not blank"],
  [{ blank: "", filesystem: "xfs\n" }, { format: true }, "holds xfs, not ext4"],
])("a disk that is %j is refused", async ({ blank, filesystem }, more, reason) => {
  const machine = recordedMachine({ answers: { wipefs: blank, blkid: filesystem, "[ -b": "yes\n" } });
  expect(await sourceRefusal(machine, { ...disk, type: "ext4", ...more }, [], true)).toContain(reason);
});

describe("with an NFS server that does not answer", () => {
  const nas = { path: "/mnt/nas", source: "nas:/export" };
  const bound = { path: "/data", source: "/mnt/nas/volumes" };
  const mountinfo = `1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 0:50 / /mnt/nas rw - nfs4 nas:/export/ rw
3 1 0:50 / /data rw - nfs4 nas:/export/volumes rw
`;
  // It has no answer for any other look at a path.
  const machineWith = (...more) => {
    const entries = [{ kind: "mount", id: nas.path, saved: nas }, ...more].map((entry) => ({ ...entry, owners: [] }));
    const ledger = JSON.stringify({ format: 1, machine: "id", entries });
    return recordedMachine({ answers: { "ledger.json": ledger, mountinfo, "stat -f": "" } });
  };
  const tree = (id, saved = {}) => ({ kind: "k3s-tree", id, saved });
  const file = (id) => ({ kind: "file", id, saved: { existed: false, written: [] } });

  test("its mounts, and the directories under them, are known from the kernel's table", async () => {
    const machine = machineWith();
    expect(await mountedAt(machine, bound)).toMatchObject({ isSame: true });
    const items = await mountSubject(nas.path, nas).wanted(machine, {});
    const directories = items.filter(({ id, kind }) => kind.name === "directory" && id.startsWith("/mnt"));
    const found = directories.map(({ kind, id, want }) => kind.observe(machine, id, { want }));
    expect(await Promise.all(found)).toEqual(["any", "any"]);
  });

  test.each([
    ["a mount below it", () => hidingRefusal(machineWith(), { ...disk, path: "/mnt/nas/a" })],
    ["a directory to bind", () => hidingRefusal(machineWith(), { path: "/b", source: "/mnt/nas/a" })],
    ["a new file", () => requireFilesInReach(machineWith(), ["/data/a"])],
    ["a file to put back", () => requireFilesInReach(machineWith(file("/mnt/nas/a")))],
    ["a directory to empty", () => requireTreesInReach(machineWith(tree("/data/a")))],
  ])("%s is refused", async (_title, attempt) => {
    await expect(attempt()).rejects.toThrow(/\/a is on nas:\/export.*, which does not answer/);
  });

  test("what lies elsewhere, or is kept, is no obstacle", async () => {
    const machine = machineWith(file("/mnt/nas2"), tree("/var/lib/kubelet"), tree("/data/a", { keep: true }));
    await expect(Promise.all([requireFilesInReach(machine), requireTreesInReach(machine)])).resolves.toBeDefined();
  });
});

test("an uninstall goes around a mount of the stack's that was added inside the data directory", () => {
  const tree = { realPath: "/k3s", names: ["agent", "storage"], mounts: ["/k3s/storage"] };
  expect(planRemoval(tree, undefined).mounted).toEqual(["/k3s/storage"]);
  expect(planRemoval({ ...tree, ours: ["/k3s/storage"] }, undefined)).toEqual({ doomed: ["/k3s/agent"], mounted: [] });
});

test.each([
  [[disk], [disk], []],
  [
    [],
    [{ ...disk, source: "/dev/sdb", format: true }],
    ["w1: mount /data added, /dev/sdb is formatted if it is blank; no restart"],
  ],
  [[disk], [{ ...disk, options: ["ro"] }], ["w1: drain and remount /data"]],
  [[disk], [{ ...disk, source: "/dev/sdb" }], ["w1: may drain and remount /data, from /dev/sdb"]],
  [[disk], [], ["w1: drain and unmount /data"]],
])("preview says what becomes of %j with %j", (before, after, lines) => {
  const node = { name: "w1" };
  const effects = systemEffects({ node, mounts: before }, { node, mounts: after });
  expect(describeImpact(effects, { cluster: "k3s", servers: ["cp1"], paused: [], drains: true, batch: 1 })).toEqual(
    lines,
  );
});
