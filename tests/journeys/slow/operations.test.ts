import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, eachNode, failedUp, invocation, shortenShutdown, succeeds } from "../support/cluster";
import { installPackage, PACKAGE, PACKAGE_CONFIG, publishPackage } from "../support/package-upgrades";

const TOKEN = "correct-horse-9";
const REGISTRY_PASSWORD = "battery-staple-7";
const LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/k3s-pulumi";
/** Holds a roll after each node for as long as the servers have this file. */
const HOLD = "/var/tmp/hold";

journey("routine operations", { servers: 3, agents: 1, k3s: "instant" }, (lab) => {
  const servers = ["server1", "server2", "server3"];
  const start = (...args) => lab.spawn("node", "dist/cli/main.js", ...args);
  const bootIds = () => eachNode(lab.nodes, (node) => lab.exec(node, "cat /proc/sys/kernel/random/boot_id"));
  const changed = (before, after) => lab.nodes.filter((node) => before[node] !== after[node]);

  test("exec gives its arguments unchanged to a group, through a bastion, and reports failures", async () => {
    const bastion = `ops@${await lab.address("server3")}`;
    await lab.configure((config) => {
      config.token = TOKEN;
      config.upgrade = { gate: `test ! -e ${HOLD}` };
      config.groups = { edge: {} };
      config.registries = {
        configs: { "registry.example": { auth: { username: "ci", password: REGISTRY_PASSWORD } } },
      };
      for (const node of ["server2", "agent1"]) config.nodes[node].groups = ["edge"];
      config.nodes.agent1.ssh = { proxyJump: bastion };
    });
    await lab.up();

    const words = [`it's "$HOME"`, "", "--json", "*", "a\nb"];
    const printed = await cli(lab, "exec", "--json", "edge", "--", "printf", "<%s>", ...words);
    const each = { status: 0, stdout: words.map((word) => `<${word}>`).join(""), stderr: "" };
    expect(JSON.parse(printed.stdout), printed.output).toEqual({ server2: each, agent1: each });

    const script = "id -u; case $(uname -n) in server1) exit 3 ;; agent1) sleep 60 ;; esac";
    const { code, output } = await cli(lab, "exec", "--timeout", "3", "--", "sh", "-c", script);
    expect(code).toBe(1);
    for (const line of ["[server2] 0", "[server1] exit status 3", "[agent1] timed out after 3 s", "2 of 4"])
      expect(output).toContain(line);
  });

  test("kubeconfig prints the stack's", async () => {
    const exported = await lab.pulumi("stack", "output", "kubeconfig", "--show-secrets");
    expect((await cli(lab, "kubeconfig")).stdout.trim()).toBe(exported.stdout.trim());
  });

  test("patch keeps an edited config file, and reboots only the node that needs it", async () => {
    await installPackage(lab, ["server2"]);
    await lab.exec("server2", `echo edited >${PACKAGE_CONFIG}`);
    await publishPackage(lab, "1.1", { needsReboot: true });
    const before = await bootIds();
    expect((await cli(lab, "patch")).output).toContain("Without a terminal");

    const output = await succeeds(cli(lab, "patch", "--yes"));
    expect(output).toContain(`[server2] ${PACKAGE} 1.0 → 1.1`);
    expect(output).toContain("server1, server3, agent1: up to date");
    expect(changed(before, await bootIds())).toEqual(["server2"]);
    expect(await lab.exec("server2", `cat ${PACKAGE_CONFIG}`)).toBe("edited\n");
  });

  test("a reboot of servers keeps others out, and is finished after a kill, while logs follows", async () => {
    const following = start("logs", "server1", "--follow", "--lines", "1");
    await eachNode(servers, (node) => lab.exec(node, `touch ${HOLD}`));
    const before = await bootIds();
    const rebooting = start("reboot", "server1", "server2", "--yes");
    await eventually(() => expect(rebooting.output()).toContain("gate to pass"), { timeout: 90_000 });

    expect((await cli(lab, "restart", "agent1", "--yes")).output).toMatch(/locked by .*`k3s-pulumi reboot`/);
    await lab.configure((config) => (config.agentConfig = { "kubelet-arg": "max-pods=99" }));
    const untouched = await invocation(lab, "agent1");
    expect(await failedUp(lab)).toMatch(/locked by .*`k3s-pulumi reboot`/);
    expect(await invocation(lab, "agent1")).toBe(untouched);

    await rebooting.stop("SIGKILL");
    await eachNode(servers, (node) => lab.exec(node, `rm ${HOLD}`));
    await succeeds(cli(lab, "reboot", "server1", "server2", "--yes"));
    expect(changed(before, await bootIds())).toEqual(["server1", "server2"]);

    const followed = (await following.stop()).output;
    expect(followed).toMatch(/Stopped k3s[^]*Started k3s/);
  });

  test("kubeconfig merges into a file, and its tunnel leads to the API", async () => {
    const file = join(lab.scratch, "kubeconfig");
    await writeFile(file, "# mine\ncontexts:\n- { name: home, context: { cluster: home } }\ncurrent-context: home\n");
    const tunnel = start("kubeconfig", "--tunnel", "--merge", file);
    await eventually(() => expect(tunnel.output()).toContain("until Ctrl-C"), { timeout: 30_000 });
    const ask = ["kubectl", "--kubeconfig", file, "--context", "lab", "get", "--raw", LEASE];
    expect(JSON.parse(await succeeds(lab.run(...ask))).spec).toEqual({});
    expect(await readFile(file, "utf8")).toMatch(/^# mine\n[^]*server: https:\/\/127.0.0.1:[^]*/);
    await tunnel.stop();
  });

  test("a support bundle has no secret, and names the node that is off", async () => {
    const leak = `printf '%s\\n' '[Service]' 'ExecStartPost=/bin/echo leaked ${TOKEN} ${REGISTRY_PASSWORD}'`;
    await lab.exec("server1", `cd /run/systemd/system && mkdir k3s.service.d && ${leak} >k3s.service.d/leak.conf`);
    await lab.exec("server1", "systemctl daemon-reload && systemctl restart k3s");
    expect(await succeeds(cli(lab, "logs", "server1", "--since", "5m"))).toContain("leaked [secret] [secret]");
    await lab.stop("agent1");

    const file = join(lab.scratch, "bundle.tar.gz");
    expect(await succeeds(cli(lab, "support-bundle", "--output", file))).toContain("3 of 4 nodes");
    expect((await stat(file)).mode & 0o777).toBe(0o600);
    await succeeds(lab.run("tar", "-C", lab.scratch, "-xf", file));
    const folder = join(lab.scratch, "support-bundle");
    const names = (await readdir(folder, { recursive: true })).filter(
      (name) => /\.\w+$/.test(name) && !name.endsWith(".d"),
    );
    const files = await eachNode(names, (name) => readFile(join(folder, name), "utf8"));
    expect(names.filter((name) => files[name].includes(TOKEN) || files[name].includes(REGISTRY_PASSWORD))).toEqual([]);
    expect(files["nodes/server1/k3s.log"]).toContain("leaked [secret] [secret]");
    expect(files["nodes/server1/config/registries.yaml"]).toContain("registry.example");
    expect(files["nodes/server1/versions.txt"]).toContain(lab.versions.current);
    expect(files["nodes/agent1/error.txt"]).toContain("agent1");
    expect(files["cluster/status.txt"]).toMatch(/agent1 +agent +unreachable/);
  });
});

journey("the lock in a real API server", { servers: 1 }, (lab) => {
  test("is taken, renewed through the only server's reboot, and released", async () => {
    await shortenShutdown(lab);
    await lab.configure((config) => (config.upgrade = { gate: `test ! -e ${HOLD}` }));
    await lab.up();
    await lab.exec("server1", `touch ${HOLD}`);
    const rebooting = lab.spawn("node", "dist/cli/main.js", "reboot", "--yes");
    await eventually(() => expect(rebooting.output()).toContain("gate to pass"), { timeout: 120_000 });
    expect((await cli(lab, "restart", "--yes")).output).toMatch(/locked by .*`k3s-pulumi reboot`/);

    await lab.exec("server1", `rm ${HOLD}`);
    expect(await succeeds(rebooting.finished)).toContain("The API is down while a server reboots");
    expect(JSON.parse(await lab.kubectl("get", "--raw", LEASE)).spec).toEqual({});
  });
});
