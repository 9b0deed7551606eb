import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { packages, wantedPackages } from "../../../providers/host/prep/packages";
import { packagesKind } from "../../../providers/host/prep/packages/installed";
import { parseSurvey } from "../../../providers/host/prep/survey";
import { LEDGER_DIRECTORY } from "../../../providers/ledger/ledger";
import { recordedMachine } from "./recorded-machine";

const SUPPORT = "conntrack ethtool ip ipset iptables socat";

describe("which packages", () => {
  const wanted = (facts, survey, asked = {}) =>
    wantedPackages(recordedMachine({ facts }).facts, parseSurvey(survey), asked);

  test.each([
    ["ubuntu debian", "apt-get dnf", "apt-get", "nfs-common", "conntrack"],
    ["rocky rhel centos fedora", "apt-get dnf yum", "dnf", "nfs-utils", "conntrack-tools"],
    ["amzn centos rhel fedora", "yum", "yum", "nfs-utils", "conntrack-tools"],
    ["opensuse-leap suse opensuse", "dnf zypper", "zypper", "nfs-client", "conntrack-tools"],
    ["manjaro arch", "pacman", "pacman", "nfs-utils", "conntrack-tools"],
    ["alpine", "apk", "apk", "nfs-utils", "conntrack-tools"],
  ])("%s with %s uses %s", (ids, commands, manager, nfs, conntrack) => {
    const found = wanted({ distributions: ids.split(" ") }, `writableUsr\n${commands}`, {
      packages: ["nfs-common", "jq"],
    });
    expect(found).toMatchObject({ manager, required: [nfs, "jq"], optional: expect.arrayContaining([conntrack]) });
  });

  test.each([
    ["apparmor", { distributions: ["suse"] }, "apparmor-parser"],
    ["selinux", { distributions: ["rhel"] }, "k3s-selinux"],
    ["raspberryPi", { distributions: ["ubuntu"], distributionVersion: "22.04" }, "linux-modules-extra-raspi"],
    [
      "",
      { distributions: ["rhel"], kernel: "6.12.0-55.el10_0.x86_64" },
      "kernel-modules-extra-6.12.0-55.el10_0.x86_64",
    ],
  ])("%s %j gets %s", (trait, facts, name) => {
    expect(wanted(facts, `writableUsr ${trait}\napt-get dnf zypper`).optional).toContain(name);
    expect(wanted({}, "writableUsr\napt-get").optional).not.toContain(name);
  });

  test.each([
    ["has every command", ["writableUsr", `apt-get ${SUPPORT}`], {}],
    ["has no package manager", ["writableUsr", ""], { packages: ["jq"] }],
    ["has a read-only /usr", ["", "apt-get"], { packages: ["jq"] }],
  ])("a machine that %s is asked nothing more", async (_title, survey, inputs) => {
    expect(await packages.wanted(recordedMachine({ survey }), inputs)).toEqual([]);
  });
});

/** The real scripts, against a model of the package manager in a folder. */
function modelOf(manager) {
  const state = mkdtempSync(join(tmpdir(), "k3s-pulumi-packages-"));
  onTestFinished(() => rmSync(state, { recursive: true }));
  for (const folder of ["bin", "installed", "repository", "world"]) mkdirSync(join(state, folder));
  for (const name of ["rpm", manager])
    symlinkSync(join(import.meta.dirname, "fake-package-manager.sh"), join(state, "bin", name));
  symlinkSync("/bin/true", join(state, "bin/sleep"));
  const put = (path, text = "") => writeFileSync(join(state, path), text);
  Object.entries({ app: "lib\n", lib: "", tool: "" }).forEach(([name, needs]) => put(`repository/${name}`, needs));
  put("installed/base");
  put("world/base");

  const env = { STATE: state, PATH: `${state}/bin:/usr/bin:/bin` };
  const shell = (script) =>
    execFileSync("sh", ["-ec", String(script).replaceAll(LEDGER_DIRECTORY, state)], {
      env,
      encoding: "utf8",
      stdio: "pipe",
    });
  const machine = { run: async (_step, script) => shell(script) };
  let saved;
  return {
    put,
    installed: () => readdirSync(join(state, "installed")),
    calls: () => readFileSync(join(state, "calls"), "utf8"),
    async want(required, optional = []) {
      const want = { manager, required, optional, present: [] };
      const change = packagesKind.change("all", want, await packagesKind.observe(machine, "all", { want }), saved);
      saved = change?.saved ?? saved;
      if (change) shell(change.script);
      return change?.what;
    },
    undo: () => shell(packagesKind.undo("all", undefined, saved).script),
  };
}

describe.each([
  ["dnf", "metadata already locked by 1234"],
  ["yum", "Another app is currently holding the yum lock; exiting as configured by exit_on_lock"],
  ["zypper", "System management is locked by the application with pid 1234 (zypper)."],
  ["pacman", "error: failed to init transaction (unable to lock database)"],
  ["apk", "ERROR: Unable to lock database: temporary error (try again later)"],
])("%s", (manager, lockMessage) => {
  test("is asked only for what is missing, once its lock is free, and undo removes what came along", async () => {
    const model = modelOf(manager);
    model.put("lock", lockMessage);
    await model.want(["base", "app"]);
    expect(model.installed()).toEqual(["app", "base", "lib"]);
    expect(model.calls()).not.toMatch(/(install|-S|add) .*base/);
    expect(await model.want(["base", "app"])).toBeUndefined();
    model.undo();
    expect(model.installed()).toEqual(["base"]);
  });

  test("keeps what the owner's packages now need, and does not call that drift", async () => {
    const model = modelOf(manager);
    await model.want(["app", "lib", "tool"]);
    model.put("installed/theirs", "lib\n");
    model.put("world/theirs");
    await model.want(["tool"]);
    expect(model.installed()).toEqual(["base", "lib", "theirs", "tool"]);
    expect(await model.want(["tool"])).toBeUndefined();
  });

  test("a package that came along stays when it is listed in place of the one that brought it", async () => {
    const model = modelOf(manager);
    await model.want(["app"]);
    await model.want(["lib"]);
    expect(model.installed()).toEqual(["base", "lib"]);
    model.undo();
    expect(model.installed()).toEqual(["base"]);
  });

  test("dropping one package leaves what came along until the machine is given back, but for apk", async () => {
    const model = modelOf(manager);
    await model.want(["app", "tool"]);
    await model.want(["tool"]);
    expect(model.installed()).toEqual(manager === "apk" ? ["base", "tool"] : ["base", "lib", "tool"]);
    model.undo();
    expect(model.installed()).toEqual(["base"]);
  });

  test("goes on without a support package, but not without the user's", async () => {
    const model = modelOf(manager);
    await model.want([], ["absent", "tool"]);
    expect(model.installed()).toEqual(["base", "tool"]);
    expect(await model.want([], ["absent", "tool"])).toBeUndefined();
    await expect(model.want(["absent"], ["tool"])).rejects.toThrow("No match for argument: absent");
  });
});
