import { describe, expect, test } from "vitest";
import { parseCluster } from "../../../config/parse";
import { timeServers, timeServersKind, timezone, withTimeServers } from "../../../providers/host/prep/system/time";
import { minimal, mistakesIn } from "../config/mistakes";
import { recordedMachine, wantsOf } from "./recorded-machine";

describe("the time zone", () => {
  test.each([
    ["europe/paris", "Europe/Paris"],
    ["Asia/Kolkata", "Asia/Kolkata"],
    ["Etc/UTC", "Etc/UTC"],
  ])("%s is %s", (typed, zone) => {
    expect(parseCluster({ ...minimal, prep: { timezone: typed } }).prep.timezone).toBe(zone);
  });

  test.each([
    ["Europe/Pariss", 'did you mean "Europe/Paris"?'],
    ["+01:00", "not a time zone"],
    ["../../etc/shadow", "not a time zone"],
  ])("%s is refused", (typed, message) => {
    expect(mistakesIn({ ...minimal, prep: { timezone: typed } })).toEqual([expect.stringContaining(message)]);
  });

  const wanted = async (answers) => wantsOf(await timezone.wanted(recordedMachine({ answers }), { timezone: "UTC" }));

  test("keeps timedatectl's link, and makes no /etc/timezone", async () => {
    const answers = { zoneinfo: "yes\n", readlink: "../usr/share/zoneinfo/UTC\n", "/etc/timezone": "" };
    expect(await wanted(answers)).toEqual({ "/etc/localtime": { link: "../usr/share/zoneinfo/UTC" } });
  });

  test("fails before it links to a zone that the machine lacks", async () => {
    const [first] = Object.entries(await wanted({ zoneinfo: "", readlink: "", "/etc/timezone": "" }));
    expect(first).toEqual(["/usr/share/zoneinfo/UTC is missing", { advice: expect.stringContaining("tzdata") }]);
  });
});

describe("time servers", () => {
  const CONFIG = "pool a.example iburst\n  server b.example\nserver 127.127.1.0\ntos minclock 4 minsane 3\nrtcsync";
  const want = { lines: ["server c.example iburst\n"], reload: ["restart", "it"] };
  const edited = withTimeServers.apply(CONFIG, CONFIG, want);

  test("replace the others, once", () => {
    const inEffect = edited.split("\n").filter((line) => !line.startsWith("#"));
    expect(inEffect).toEqual(["server c.example iburst", "server 127.127.1.0", "rtcsync"]);
    expect(withTimeServers.apply(edited, CONFIG, want)).toBe(edited);
  });

  test("are taken out of a file that was edited since, and the service is restarted", () => {
    expect(withTimeServers.revert(`${edited}\nmine\n`, CONFIG)).toBe(`${CONFIG}\nmine\n`);
    const found = { realPath: "/etc/ntp.conf", mode: "644", text: CONFIG };
    const { saved } = timeServersKind.change("/etc/ntp.conf", want, found, undefined, {});
    expect(String(timeServersKind.undo("/etc/ntp.conf", { ...found, text: edited }, saved, {}).script)).toContain(
      "restart it",
    );
  });

  const INSTALLED = "LoadState=loaded\nActiveState=inactive\n";
  const RUNNING = "LoadState=loaded\nActiveState=active\n";
  const rest = { "systemctl show": "LoadState=not-found\n", "[ -f": "yes\n" };

  test.each([
    [{ "chronyd.service": INSTALLED, timesyncd: INSTALLED }, {}, ["/etc/chrony.conf", "chronyd.service"]],
    [
      { "chronyd.service": INSTALLED, timesyncd: RUNNING },
      {},
      ["/etc/systemd/timesyncd.conf.d/zz-k3s-pulumi.conf", "systemd-timesyncd.service"],
    ],
    [{ "chrony.service": INSTALLED }, { container: "lxc" }, ["/etc/chrony/chrony.conf"]],
    [{}, { container: "lxc" }, []],
    [{}, {}, ["there is no time service"]],
  ])("go to the service that the machine has: %j %j", async (services, facts, ids) => {
    const machine = recordedMachine({ facts, answers: { ...services, ...rest } });
    expect(Object.keys(wantsOf(await timeServers.wanted(machine, { ntp: ["a.example"] })))).toEqual(ids);
  });

  test.each([true, "a.example iburst", "a\nb"])("%j is no server", (ntp) => {
    expect(mistakesIn({ ...minimal, prep: { ntp } })).toEqual([
      expect.stringContaining("k3s:prep.ntp[0]: must be one"),
    ]);
  });
});
