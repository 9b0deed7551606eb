import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isHostWide } from "../../../config/sysctls";
import { advertisedOn, wantedSysctls } from "../../../providers/host/prep/sysctls";
import { bootAssignments } from "../../../providers/host/prep/sysctls/boot";
import { exactSysctlKind, floorSysctlKind, parseSysctls } from "../../../providers/host/prep/sysctls/live";
import { planSysctls } from "../../../providers/host/prep/sysctls/plan";
import { holds, raised } from "../../../providers/host/prep/sysctls/values";
import { recordedMachine, wantsOf } from "./recorded-machine";

const kernel = (values, writable = true) =>
  new Map(Object.entries(values).map(([key, value]) => [key, { value, writable }]));
const writes = (step) =>
  [...String(step?.script).matchAll(/%s\\n' '?([^'>]*?)'? >\/proc\/sys\/(\S+)/g)].map(
    ([, value, path]) => `${path}=${value}`,
  );

function plan(wanted, found) {
  const known = { atBoot: new Map(), originals: new Map(), inContainer: false, ...found };
  const { items, notes } = planSysctls({ floors: {}, exact: {}, ...wanted }, known, "test");
  const linesIn = (prefix) =>
    items
      .find(({ id }) => id === `/etc/sysctl.d/${prefix}-test.conf`)
      ?.want.content.split("\n")
      .slice(1, -1) ?? [];
  return { first: linesIn("00"), last: linesIn("99"), notes };
}

describe("values", () => {
  test.each([
    ["32768\t60999", "32768 60999", true],
    ["9007199254740993", "9007199254740992", false],
    ["4 4 1 7", "4", true],
    ["16", "0x10", true],
    ["8080,30000-32767", "30000-32000,32001-32767,8080", true],
    ["8080,8082", "8080", false],
    ["cubic", "bbr", false],
    ["", "0", false],
  ])("%j holds %j: %s", (live, wanted, result) => {
    expect(holds(live, wanted)).toBe(result);
  });

  test("a floor raises each field that is lower, and lowers none", () => {
    const field = fc.bigInt(0n, 2n ** 64n);
    const property = fc.property(fc.array(fc.tuple(field, field), { minLength: 1, maxLength: 3 }), (pairs) => {
      const result = raised(pairs.map(([live]) => live).join("\t"), pairs.map(([, floor]) => floor).join(" "));
      expect(result).toBe(pairs.map(([live, floor]) => (live > floor ? live : floor)).join(" "));
    });
    fc.assert(property, { seed: 1 });
  });
});

describe("the running kernel", () => {
  test("is read with dots in interface names, empty values and read-only keys", () => {
    const path = "/proc/sys/net/ipv4/conf/eth0.5/rp_filter";
    expect([...parseSysctls(`${path}\n${path}:2\n/proc/sys/a/b:\n`)]).toEqual([
      ["net.ipv4.conf.eth0/5.rp_filter", { value: "2", writable: true }],
      ["a.b", { value: "", writable: false }],
    ]);
  });

  test("a value above its floor is left, however large", () => {
    expect(
      floorSysctlKind.change("fs.file-max", "2097152", kernel({ "fs.file-max": "9223372036854775807" })),
    ).toBeUndefined();
  });

  test("undo gives the first value back, unless someone else has set another", () => {
    const first = floorSysctlKind.change("a.b", "10", kernel({ "a.b": "5" }));
    const { saved } = floorSysctlKind.change("a.b", "10", kernel({ "a.b": "1" }), first.saved);
    expect(writes(floorSysctlKind.undo("a.b", kernel({ "a.b": "10" }), saved))).toEqual(["a/b=5"]);
    expect(floorSysctlKind.undo("a.b", kernel({ "a.b": "11" }), saved)).toBeUndefined();
  });

  test("undoing forwarding also puts back what the kernel changes with it", () => {
    const key = "net.ipv4.ip_forward";
    const state = (all, redirects, eth0, eth1) =>
      kernel({
        [key]: all,
        "net.ipv4.conf.all.accept_redirects": redirects,
        "net.ipv4.conf.eth0.forwarding": eth0,
        "net.ipv4.conf.eth1.forwarding": eth1,
      });
    const { saved } = exactSysctlKind.change(key, "1", state("0", "0", "1", "1"));
    expect(writes(exactSysctlKind.undo(key, state("1", "0", "1", "0"), saved))).toEqual([
      "net/ipv4/ip_forward=0",
      "net/ipv4/conf/all/accept_redirects=0",
      "net/ipv4/conf/eth0/forwarding=1",
      "net/ipv4/conf/eth1/forwarding=0",
    ]);
  });

  test("interfaces with an advertised route are found", () => {
    const route = (flags, device) =>
      `${"0".repeat(32)} 00 ${"0".repeat(32)} 00 fe80 00000400 00000001 00000000 ${flags}   ${device}`;
    const routes = [route("00450003", "eth0.5"), route("00000003", "eth1"), ""].join("\n");
    expect(advertisedOn(routes)).toEqual(["net.ipv6.conf.eth0/5.accept_ra"]);
  });
});

describe("the next boot", () => {
  const floors = { "a.b": "10" };
  const setBy = (name, value) => new Map([["a.b", { path: `/etc/sysctl.d/${name}`, value }]]);

  test("a raised key stays in the file on the second run; one that was high enough is never in it", () => {
    expect(plan({ floors }, { live: kernel({ "a.b": "5" }) }).first).toEqual(["a.b = 10"]);
    expect(plan({ floors }, { live: kernel({ "a.b": "10" }), originals: new Map([["a.b", "5"]]) }).first).toEqual([
      "a.b = 10",
    ]);
    expect(plan({ floors }, { live: kernel({ "a.b": "50" }) })).toEqual({ first: [], last: [], notes: [] });
  });

  test("another file's higher value wins, and its lower value loses", () => {
    expect(plan({ floors }, { live: kernel({ "a.b": "5" }), atBoot: setBy("10-db.conf", "50") }).last).toEqual([]);
    expect(plan({ floors }, { live: kernel({ "a.b": "50" }), atBoot: setBy("10-db.conf", "5") }).last).toEqual([
      "a.b = 10",
    ]);
  });

  test("a later file that overrides ours is named", () => {
    const { notes } = plan({ exact: floors }, { live: kernel({ "a.b": "10" }), atBoot: setBy("zz.conf", "50") });
    expect(notes).toEqual([expect.stringContaining("/etc/sysctl.d/zz.conf overrides ours and sets a.b to 50")]);
  });

  test("files count by name across folders, and one hides its namesakes", () => {
    const files = {
      "/etc/sysctl.d/10-a.conf": ["a.b=1", "-c/d = 2\r"],
      "/etc/sysctl.d/60-hidden.conf": [],
      "/etc/sysctl.d/99-ours.conf": ["a.b = 9"],
      "/usr/lib/sysctl.d/50-b.conf": ["a.b = 3"],
      "/usr/lib/sysctl.d/60-hidden.conf": ["a.b = 4"],
    };
    const output = [
      ...Object.keys(files),
      ...Object.entries(files).flatMap(([path, lines]) => lines.map((line) => `${path}:${line}`)),
    ];
    expect(Object.fromEntries(bootAssignments(output.join("\n"), ["/etc/sysctl.d/99-ours.conf"]))).toEqual({
      "a.b": { path: "/usr/lib/sysctl.d/50-b.conf", value: "3" },
      "c.d": { path: "/etc/sysctl.d/10-a.conf", value: "2" },
    });
  });
});

test("missing keys are skipped, and read-only ones reported together", () => {
  const floors = { "vm.max_map_count": "262144", "a.b": "10", "a.c": "10", "a.high": "10", "a.typo": "1" };
  expect(
    plan({ floors }, { live: kernel({ "a.b": "1", "a.c": "1", "a.high": "11" }, false), inContainer: true }),
  ).toEqual({
    first: [],
    last: [],
    notes: [expect.stringContaining("no sysctl a.typo"), expect.stringMatching(/container's host: a.b=10 a.c=10$/)],
  });
});

test("host-wide keys are told from a container's own", () => {
  const hostWide = [
    "vm.max_map_count",
    "net.netfilter.nf_conntrack_max",
    "net.core.rmem_max",
    "net.ipv6.neigh.default.gc_thresh1",
  ];
  const own = ["net.core.somaxconn", "net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables", "kernel.shmmax"];
  expect([...hostWide, ...own].filter(isHostWide)).toEqual(hostWide);
});

test("a privileged container leaves its host's keys alone, although it could write them", async () => {
  const [hostWide, own] = ["/proc/sys/vm/max_map_count", "/proc/sys/net/core/somaxconn"];
  const live = [hostWide, own].map((path) => `${path}\n${path}:1\n`).join("");
  const answers = { "[ -s ": `${hostWide}\n`, "sysctl.d": "", "grep -H ": live };
  const floors = { "vm.max_map_count": "10", "net.core.somaxconn": "10" };
  const keysOn = async (facts) =>
    Object.keys(wantsOf(await wantedSysctls(recordedMachine({ facts, answers }), { floors, exact: {} })));
  expect(await keysOn({})).toContain("vm.max_map_count");
  expect(await keysOn({ container: "lxc" })).toEqual(["net.core.somaxconn", "/etc/sysctl.d/00-k3s-pulumi.conf"]);
});

test("IPv6 is not switched off under an SSH connection that uses it", async () => {
  const machine = recordedMachine({});
  machine.connection.arrivedAt = "2001:db8::11";
  const inputs = { floors: {}, exact: { "net.ipv6.conf.all.disable_ipv6": "1" } };
  await expect(wantedSysctls(machine, inputs)).rejects.toThrow("SSH arrives over IPv6");
});
