import { expect, test } from "vitest";
import { eventually, type Lab } from "../../lab/harness";
import { cli, eachNode, failedUp, succeeds } from "../support/cluster";
import { flavourSuite } from "../support/flavours";

const rpm = { list: "rpm -qa --qf '%{NAME}\\n'", remove: "rpm -e", newConfig: "rpmnew" };

/** By node: what its owner would type. */
const MANAGERS = {
  server1: {
    ...rpm,
    flavour: "dnf",
    refresh: "dnf clean all",
    install: "dnf -y install",
    absent: "No match for argument: absent",
  },
  agent1: {
    ...rpm,
    flavour: "zypper",
    refresh: "zypper -n refresh",
    install: "zypper -n install",
    absent: "No provider of 'absent' found",
  },
  agent2: {
    flavour: "pacman",
    refresh: "pacman -Syy",
    install: "pacman -S --noconfirm",
    list: "pacman -Qq",
    remove: "pacman -R --noconfirm",
    newConfig: "pacnew",
    absent: "target not found: absent",
  },
};

type Manager = (typeof MANAGERS)[keyof typeof MANAGERS];

const everywhere = (lab: Lab, script: (manager: Manager) => string) =>
  eachNode(lab.nodes, (node) => lab.exec(node, `set -e; ${script(MANAGERS[node])}`));

async function expectInstalled(lab: Lab, names: string) {
  const found = await everywhere(lab, ({ list }) => `${list} | sort | xargs`);
  expect(found).toEqual(await eachNode(lab.nodes, async () => `${names}\n`));
}

const want = (lab: Lab, ...packages: string[]) => lab.configure((config) => (config.prep = { packages }));

/** The owner's installation holds the lock until our run has been turned away by it. */
async function whileLocked<T>(lab: Lab, work: () => Promise<T>): Promise<T> {
  const holding = everywhere(lab, ({ install }) => `touch /run/hold-slow; ${install} slow`);
  await everywhere(lab, () => "until [ -e /etc/slow.conf ]; do sleep 0.2; done");
  const working = work();
  const turnedAway = eachNode(lab.nodes, async (node) => {
    await eventually(() => lab.exec(node, "pgrep -fx 'sleep 2'"), { timeout: 60_000 });
    await lab.exec(node, "rm /run/hold-slow");
  });
  const [result] = await Promise.all([working, turnedAway, holding]);
  await everywhere(lab, ({ remove }) => `${remove} slow`);
  return result;
}

flavourSuite("dnf, zypper and pacman", {
  nodes: MANAGERS,
  configure: (config) => (config.prep = { packages: ["base", "app"] }),

  beforeInstall(lab) {
    test("each node has a repository, and one package of its owner's", async () => {
      const packages = ["base 1", "lib 1", "app 1 lib", "tool 1", "slow 1", "theirs 1 tool", "daemon 1"];
      const publish = packages.map((words) => `/usr/lib/lab/publish ${words}`).join("; ");
      await everywhere(lab, ({ refresh, install }) => `${publish}; ${refresh}; ${install} base`);
    });
  },

  whileInstalled(lab) {
    test("a package has come with what it needs, and is put back when it is removed by hand", async () => {
      await expectInstalled(lab, "app base lib");
      await everywhere(lab, ({ remove }) => `${remove} app`);
      await want(lab, "base", "app", "tool");
      await whileLocked(lab, () => lab.up());
      await expectInstalled(lab, "app base lib tool");
    });

    test("a dropped package goes once the lock is free, unless one of the owner's needs it", async () => {
      await everywhere(lab, ({ install }) => `${install} theirs`);
      await want(lab, "base");
      await whileLocked(lab, () => lab.up());
      // What came along waits for destroy.
      await expectInstalled(lab, "base lib theirs tool");
      await everywhere(lab, ({ remove }) => `${remove} theirs`);
    });

    test("a package that cannot be had fails with the manager's own words", async () => {
      await want(lab, "base", "absent");
      const output = await failedUp(lab, "--continue-on-error");
      for (const { absent } of Object.values(MANAGERS)) expect.soft(output).toContain(absent);
    });

    test("a second repository that is down does not fail an installation by zypper", async () => {
      await lab.exec("agent1", "zypper -n addrepo --refresh file:///nowhere down");
      await want(lab, "base", "app");
      await lab.up();
      await lab.exec("agent1", "zypper -n removerepo down");
    });

    test("patch fails on a repository that is gone", async () => {
      await everywhere(lab, () => "mv /srv/repository /srv/gone");
      const { code, output } = await cli(lab, "patch", "--dry-run");
      await everywhere(lab, () => "mv /srv/gone /srv/repository");
      expect(code, output).toBe(1);
      for (const node of lab.nodes) expect.soft(output).toContain(`${node}: looking for upgrades failed`);
    });

    test("patch upgrades, and keeps an edited config file", async () => {
      await everywhere(
        lab,
        ({ install }) => `${install} daemon; echo edited >/etc/daemon.conf; /usr/lib/lab/publish daemon 2`,
      );
      const output = await succeeds(cli(lab, "patch", "--yes"));
      for (const node of lab.nodes) expect.soft(output).toContain(`[${node}] daemon 1-1 → 2-1`);
      const configs = await everywhere(lab, ({ newConfig }) => `cat /etc/daemon.conf /etc/daemon.conf.${newConfig}`);
      expect(configs).toEqual(await eachNode(lab.nodes, async () => "edited\nversion = 2\n"));
      expect(await succeeds(cli(lab, "patch", "--dry-run"))).toContain("server1, agent1, agent2: up to date");
      await everywhere(lab, ({ remove }) => `${remove} daemon; rm /etc/daemon.conf*`);
    });
  },

  afterDestroy(lab) {
    test("only the owner's package is left", () => expectInstalled(lab, "base"));
  },
});
