import { execFile } from "node:child_process";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { journey } from "../../lab/harness";
import { checkout } from "../../lab/harness/process";
import { succeeds } from "../support/cluster";
import { installByHand, kubectlOnServer, lifeOf } from "../support/foreign-cluster";
import { foreignLayouts } from "../support/foreign-layouts";

/** Outside the lab's network, since npm needs its registry. It knows no node's address. */
const npm = async (cwd: string, ...args: string[]) =>
  (await promisify(execFile)("npm", [...args, "--no-audit", "--no-fund", "--prefer-offline"], { cwd })).stdout;

/** How a node gets in, which a running node does not use, and its token, which is compared by itself. */
const JOINING = ["server", "cluster-init", "token", "config"];

journey("from an empty folder and one login to an adopted cluster", { servers: 3, agents: 2 }, (lab) => {
  const project = join(lab.scratch, "mine");
  const inProject = (...words: string[]) =>
    succeeds(lab.run("env", "--unset=PULUMI_STACK", ...words, { cwd: project }));
  const k3sPulumi = (...args: string[]) => inProject("npx", "--no-install", "k3s-pulumi", ...args);

  /** By Node, the flags that k3s says it was started with, over its defaults. */
  async function effectiveFlags() {
    const { items } = JSON.parse(await kubectlOnServer(lab, "get nodes -o json"));
    const flagsOf = ({ metadata: { name, annotations }, status }) => {
      const [role, ...words] = JSON.parse(annotations["k3s.io/node-args"]);
      const given = Object.groupBy(`\0${words.join("\0")}`.split("\0--").slice(1), (flag) => flag.split("\0")[0]);
      const flags = Object.entries(given).map(([flag, uses]) => [flag, uses.map((use) => use.split("\0")[1]).join()]);
      const mode = JSON.parse(annotations["k3s.io/node-env"]).K3S_KUBECONFIG_MODE;
      return {
        "data-dir": "/var/lib/rancher/k3s",
        "node-name": name,
        "node-ip": status.addresses.find(({ type }) => type === "InternalIP").address,
        ...(role === "server" && { "service-cidr": "10.43.0.0/16", "cluster-domain": "cluster.local" }),
        ...(mode && { "write-kubeconfig-mode": mode }),
        ...Object.fromEntries(flags.filter(([flag]) => !JOINING.includes(flag))),
      };
    };
    return Object.fromEntries(items.map((node) => [node.metadata.name, flagsOf(node)]));
  }

  async function installCluster() {
    const first = await lab.address("server1");
    const layouts = foreignLayouts(first);
    layouts.server3.files["/etc/systemd/system/k3s.service.env"] += "K3S_KUBECONFIG_MODE=640\n";
    Object.assign(layouts.agent1.files, {
      "/etc/systemd/system/k3s-agent.service.d/own.conf":
        "[Service]\nEnvironment=K3S_CONFIG_FILE=/opt/k3s.yaml\nOOMScoreAdjust=5\n",
      "/opt/k3s.yaml": "kubelet-arg: [max-pods=90]\nnode-label: [disk=ssd]\n",
    });
    await installByHand(lab, layouts, lab.versions.current);
    // agent2 lets in only those who come through server1.
    await lab.exec("agent2", `echo 'AllowUsers ops@${first}' >>/etc/ssh/sshd_config && systemctl restart ssh`);
    const alias = `Host cluster\n  HostName ${first}\n  User ops\n  IdentityFile ${join(lab.home, "lab-key")}\n`;
    await writeFile(join(lab.home, ".ssh/config"), alias);
  }

  async function installPackage() {
    await mkdir(project);
    const packed = await npm(checkout, "pack", "--ignore-scripts", "--pack-destination", lab.scratch);
    await npm(project, "install", "--prefix", project, join(lab.scratch, packed.trim().split("\n").at(-1)));
  }

  let [flags, life] = [];

  test("other installers have built five nodes, and the package is installed in an empty folder", async () => {
    await Promise.all([installCluster(), installPackage()]);
    [flags, life] = await Promise.all([effectiveFlags(), lifeOf(lab)]);
    expect(flags.agent1["kubelet-arg"]).toBe("max-pods=90");
  });

  test("init, import and up adopt it, and leave nothing to preview", async () => {
    const { mirror } = parse(await readFile(lab.stackFile, "utf8")).config["k3s:artifacts"];
    const started = Date.now();
    const seconds = () => Math.round((Date.now() - started) / 1000);
    await k3sPulumi("init");
    await npm(project, "install");
    // The lab has no way to GitHub.
    const output = await k3sPulumi("import", "--from", "cluster", "--stack", "dev", "--mirror", mirror);
    const written = await readFile(join(project, "Pulumi.dev.yaml"), "utf8");
    console.log(`After ${seconds()} s:\n${output}\n${written}`);
    expect(output).toContain("default: everywhere");
    expect(output + written).not.toContain("fifty%off");
    expect(parse(written).config["k3s:nodes"]["old-name"].ssh).toEqual({ proxyJump: "cluster" });
    expect(written).toContain("# yaml-language-server: $schema=");

    const report = await k3sPulumi("status");
    console.log(`After ${seconds()} s:\n${report}`);
    expect(report).toContain("moves aside /usr/local/bin/k3s-killall.sh");
    expect(report).not.toMatch(/refused|drops the variable|-> unset/);
    await inProject("pulumi", "up", "--yes");
    await inProject("pulumi", "preview", "--expect-no-changes");
    console.log(`From init to an empty preview: ${seconds()} s`);
  });

  test("every node has the flags, variables and unit settings that it had, and no pod has restarted", async () => {
    expect(await effectiveFlags()).toEqual(flags);
    expect(await lifeOf(lab)).toEqual(life);
    const pid = "$(systemctl show -p MainPID --value k3s-agent)";
    expect((await lab.exec("agent2", `cat /proc/${pid}/environ`)).split("\0")).toContain("NO_PROXY=example.com");
    expect(await lab.exec("agent1", "systemctl show -p OOMScoreAdjust --value k3s-agent")).toBe("5\n");
    expect(await lab.exec("agent2", "cd /etc/systemd/system; ls -d k3s*.service")).toBe("k3s-agent.service\n");
  });
});
