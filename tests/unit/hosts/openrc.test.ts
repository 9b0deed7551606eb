import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseForeign, readUnit } from "../../../providers/host/adoption/foreign";
import { openrc, renderInitScript } from "../../../providers/host/os/openrc";
import { linesSince } from "../../../providers/host/os/openrc-log";
import { PROGRAMS } from "../../../providers/host/preflight/programs";
import { parseFacts } from "../../../providers/ssh/facts";

const files = (texts) => new Map<string, string>(Object.entries(texts));

test.each([
  ["LXC", "lxc"],
  ["XENU", undefined],
  ["", undefined],
])("OpenRC's system %j is the container %s", (system, container) => {
  const output = `alpine \n3.22.1\nw1 6.12.0 aarch64\n\n${system}\n0 0 4294967295\n\nb00t\nyes\n\n`;
  expect(parseFacts(output)).toMatchObject({ openrc: true, systemd: undefined, container, machineId: "" });
});

test("the log is cut by both kinds of time, across a new year", () => {
  const log = [
    'time="2026-12-31T22:58:00Z" level=info msg="old"',
    "I1231 23:59:30.000000 1 new",
    "  with no time",
    "I0101 00:00:10.000000 1 newer",
  ];
  const seconds = (time: string) => Date.parse(time) / 1000;
  const clock = { now: seconds("2026-12-31T23:01:00Z"), zone: "+0100" };
  const since = (time: string) => linesSince(log.join("\n"), seconds(time), clock);
  expect(since("2026-12-31T22:59:00Z")).toBe(log.slice(1).join("\n"));
  expect(since("2026-12-31T23:00:00Z")).toBe(log[3]);
  expect(since("2026-12-31T23:00:30Z")).toBe("");
});

test("a zram service is switched off where there is one", () => {
  expect(openrc.swap.statesFor("MemAvailable: 5 kB\nzram-init\n")).toEqual([
    ["zram-init.service", { enabled: false, active: false }],
  ]);
});

test("a script that takes its flags from conf.d is read", () => {
  const found = parseForeign(
    "node",
    files({
      "/etc/init.d/k3s":
        '#!/sbin/openrc-run\ncommand="/usr/bin/k3s"\ncommand_args="${K3S_EXEC:-server} $K3S_OPTS >>${LOG} 2>&1"\nLOG=/var/log/k3s.log\n',
      "/etc/conf.d/k3s": 'export GOGC="50"\nK3S_EXEC="agent"\nK3S_OPTS="--node-label \'a=b c\'"\n',
    }),
  );
  expect(found).toMatchObject({ unit: "k3s", role: "agent", binary: "/usr/bin/k3s", env: { GOGC: "50" } });
  expect(found.flags).toEqual({ "node-label": ["a=b c"] });
  expect(found.paths).toEqual(["/etc/init.d/k3s", "/etc/conf.d/k3s"]);
});

test("our own script is read, and is not foreign", () => {
  const script = renderInitScript({ name: "k3s-agent.service", role: "agent", binary: "/opt/bin/k3s" });
  const own = files({ "/etc/init.d/k3s-agent": script });
  expect(readUnit("k3s-agent.service", own)).toMatchObject({ role: "agent", binary: "/opt/bin/k3s" });
  expect(parseForeign("node", own)).toBeUndefined();
});

test("the manual lists every program that preflight asks for", () => {
  const words = readFileSync("docs/hosts.md", "utf8")
    .match(/`[^`]+`/g)
    .join("")
    .split(/[`\s]+/);
  expect(
    Object.values(PROGRAMS)
      .flat()
      .filter((name) => !words.includes(name)),
  ).toEqual([]);
});
