// The life that every sort of machine has to get through. Its nodes make one cluster, which saves a lab for each.
import { expect, test } from "vitest";
import { eventually, journey, type Lab, type Snapshot, type StackConfig } from "../../lab/harness";
import { eachNode, expectRestored, snapshots } from "./cluster";

export interface Flavoured {
  /** A file of tests/lab/flavours, or several, as in `openrc+busybox`. */
  flavour?: string;
  /** Added to the node's entry in the stack file. */
  settings?: Record<string, unknown>;
}

export interface FlavourSuite {
  /** By name: `server1`… and `agent1`…, with no gaps. */
  nodes: Record<string, Flavoured>;
  configure?(config: StackConfig, lab: Lab): unknown;
  /** Leaves out the reboot, the upgrade and the interruption. */
  short?: boolean;
  /** These add tests. The first runs before the machines are recorded as blank. */
  beforeInstall?(lab: Lab): void;
  whileInstalled?(lab: Lab): void;
  afterDestroy?(lab: Lab): void;
}

const CONFIG = "/etc/rancher/k3s/config.yaml";
const SOON = { timeout: 60_000 };
const K3S = `PATH="$PATH:/opt/bin" HOME=/proc/none k3s`;

/** Changes whenever k3s restarts, under any init. It fails while k3s does not run. */
export function k3sProcess(lab: Lab, node: string): Promise<string> {
  return lab.exec(
    node,
    `pid=$(pgrep --oldest --full '^[^ ]*k3s (server|agent)') && cut -d ' ' -f 1,22 /proc/$pid/stat`,
  );
}

async function expectCluster(lab: Lab, version: string): Promise<void> {
  const { items } = JSON.parse(await lab.exec("server1", `${K3S} kubectl get nodes -o json`));
  const found = items.map(({ metadata, spec, status }) => [
    metadata.name,
    {
      version: status.nodeInfo.kubeletVersion,
      ready: status.conditions.find(({ type }) => type === "Ready").status,
      cordoned: Boolean(spec?.unschedulable),
    },
  ]);
  const expected = await eachNode(lab.nodes, async () => ({ version, ready: "True", cordoned: false }));
  expect(Object.fromEntries(found)).toEqual(expected);
}

/** Such a kernel keeps its cgroups, and the modules that came with others, until the next boot. */
async function rebootOwnKernel(lab: Lab, node: string, blank: Record<string, string>) {
  const fileMax = async () => (await lab.exec(node, "sysctl -n fs.file-max")).trim();
  expect(await fileMax()).toBe(blank["sysctl fs.file-max"]);
  await lab.reboot(node);
  // Each boot derives it from the memory that is free just then.
  blank["sysctl fs.file-max"] = await fileMax();
}

export function flavourSuite(title: string, suite: FlavourSuite): void {
  const nodes = Object.entries(suite.nodes);
  const count = (role: string): number => nodes.filter(([name]) => name.startsWith(role)).length;
  const flavours = Object.fromEntries(nodes.flatMap(([name, { flavour }]) => (flavour ? [[name, flavour]] : [])));

  journey(title, { servers: count("server"), agents: count("agent"), k3s: "instant", flavours }, (lab) => {
    const processes = () => eachNode(lab.nodes, (node) => k3sProcess(lab, node));
    const expectNoDrift = () => lab.refresh("--expect-no-changes", "--diff");
    let blank: Record<string, Snapshot>;

    suite.beforeInstall?.(lab);

    test("up installs k3s", async () => {
      await lab.configure((config) => {
        config.version = lab.versions.olderPatch;
        for (const [name, { settings }] of nodes) Object.assign(config.nodes[name], settings);
        return suite.configure?.(config, lab);
      });
      blank = await snapshots(lab);
      await lab.up();
      await expectCluster(lab, lab.versions.olderPatch);
    });

    test("an unchanged run finds no drift, and restarts nothing", async () => {
      const before = await processes();
      await lab.up("--refresh", "--expect-no-changes", "--diff");
      expect(await processes()).toEqual(before);
    });

    test("an edited config file and a stopped service are repaired", async () => {
      const configs = () => eachNode(lab.nodes, (node) => lab.exec(node, `sha256sum ${CONFIG}`));
      const before = await configs();
      await eachNode(lab.nodes, (node) => {
        const service = node.startsWith("server") ? "k3s" : "k3s-agent";
        const stop = `if [ -d /run/openrc ]; then rc-service ${service} stop; else systemctl stop ${service}; fi`;
        return lab.exec(node, `echo 'debug: true' >>${CONFIG}; ${stop}`);
      });
      await lab.up("--refresh");
      expect(await configs()).toEqual(before);
      await processes();
      await expectCluster(lab, lab.versions.olderPatch);
    });

    suite.whileInstalled?.(lab);

    if (!suite.short) {
      test("all of it comes back after a reboot", async () => {
        await eachNode(lab.nodes, (node) => lab.reboot(node));
        await eventually(processes, SOON);
        await eventually(() => expectCluster(lab, lab.versions.olderPatch), SOON);
        await expectNoDrift();
      });

      test("an upgrade that is killed halfway is finished by the next run", async () => {
        const { current } = lab.versions;
        await lab.configure((config) => (config.version = current));
        const run = lab.spawn("pulumi", "up", "--yes", "--skip-preview", "--non-interactive");
        const awaitBinary = `until ${K3S} --version | grep -qF ${current}; do sleep 0.05; done`;
        await Promise.race([lab.exec("server1", awaitBinary), run.finished]);
        const { code, output } = await run.stop("SIGKILL");
        expect(code, output).toBe(-1);

        await lab.pulumi("cancel", "--yes");
        await lab.up();
        await expectCluster(lab, current);
      });
    }

    test("destroy leaves no difference", async () => {
      await lab.destroy();
      for (const node of lab.nodes) await expect(k3sProcess(lab, node)).rejects.toThrow();
      for (const node of lab.nodes) if (flavours[node] === "arm64") await rebootOwnKernel(lab, node, blank[node]);
      await expectRestored(lab, blank);
    });

    suite.afterDestroy?.(lab);
  });
}
