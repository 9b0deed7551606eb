// What Ansible reads besides the inventory, and which hosts become which nodes.
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { convert, folderWith, run, small, TWO_HOSTS, VERSION } from "./folders";

const inProject = (files, path = "inventory/hosts", options = {}) => {
  const folder = folderWith({ "inventory/hosts": TWO_HOSTS, ...files });
  return { folder, ...convert(join(folder, path), VERSION, options) };
};
const site = (...more) =>
  stringify([{ hosts: "server", roles: ["k3s_server"] }, { hosts: "agent", roles: [{ role: "k3s_agent" }] }, ...more]);
const rolesOf = ({ config }) =>
  Object.entries(config.nodes)
    .map(([name, { role }]) => `${name}:${role}`)
    .join(" ");

describe("ansible.cfg", () => {
  const settings = "[defaults]\ninventory = inventory/hosts ; mine\nremote_user: ops\nprivate_key_file=keys/a\n";

  test.each(["inventory/hosts", "inventory", ".", "ansible.cfg"])("gives the login, from the path %s", (path) => {
    const more = "[ssh_connection]\nssh_args = -o ControlMaster=auto\n  -J gate\n";
    const { config, folder, losses } = inProject({ "ansible.cfg": settings + more }, path);
    expect([config.ssh, losses]).toEqual([
      { user: "ops", privateKeyFile: join(folder, "keys/a"), proxyJump: "gate" },
      {},
    ]);
  });

  test("loses to the environment, which loses to the inventory", () => {
    vi.stubEnv("ANSIBLE_REMOTE_USER", "env");
    const { nodes } = inProject({ "ansible.cfg": settings, "inventory/host_vars/b": "ansible_user: own" }).config;
    expect([nodes.a.ssh.user, nodes.b.ssh.user]).toEqual(["env", "own"]);
  });

  test("ANSIBLE_CONFIG names another one", () => {
    vi.stubEnv("ANSIBLE_CONFIG", folderWith({ "ansible.cfg": "[defaults]\nremote_port = 2200" }));
    expect(inProject({ "ansible.cfg": settings }).config.ssh).toEqual({ port: 2200 });
  });

  test("a prompt for a password is a loss", () => {
    const { losses } = inProject({
      "ansible.cfg": "[defaults]\nask_pass=no\n[privilege_escalation]\nbecome_ask_pass=True",
    });
    expect(losses).toEqual({ become_ask_pass: expect.stringContaining("sudoPassword") });
  });

  test("hash_behaviour merges maps", () => {
    const files = {
      "inventory/group_vars/all": "k3s_agent: { debug: true }",
      "inventory/host_vars/b": "k3s_agent: { v: 2 }",
    };
    expect(inProject(files).config.agentConfig).toEqual({ v: 2 });
    const merged = inProject({ ...files, "ansible.cfg": "[defaults]\nhash_behaviour = merge" });
    expect(merged.config.agentConfig).toEqual({ debug: true, v: 2 });
  });

  test("a broken one is named", () => {
    expect(() => inProject({ "ansible.cfg": "remote_user = ops" })).toThrow("ansible.cfg: line 1 must be");
  });
});

describe("the playbook", () => {
  test("has variables beside it, which beat the inventory's at the same level", () => {
    const { config } = inProject({
      "site.yml": site(),
      "inventory/group_vars/all.yml": "token: inventory\nansible_user: inventory",
      "inventory/group_vars/agent.yml": "ansible_user: group",
      "group_vars/all.yml": "token: playbook\nansible_user: playbook",
    });
    expect([config.token, config.nodes.a.ssh.user, config.nodes.b.ssh.user]).toEqual(["playbook", "playbook", "group"]);
  });

  test("variables that lie beside neither are a loss", () => {
    const { config, losses } = inProject({ "playbooks/site.yml": site(), "group_vars/all.yml": "token: stray" });
    expect([config.token, Object.keys(losses)]).toEqual([undefined, ["the whole folder"]]);
  });

  test("its plays beat the inventory, and its roles' defaults lose to it", () => {
    const play = { hosts: "all:!agent", remote_user: "ops", vars: { token: "play" }, vars_files: ["flags.yml"] };
    const { config, notes } = inProject({
      "site.yml": stringify([{ import_playbook: "k3s.yml" }]),
      "k3s.yml": site(play),
      "vars/flags.yml": "extra_server_args: --debug",
      "inventory/host_vars/a.yml": "token: host",
      "inventory/host_vars/b.yml": "ansible_port: 2200",
      "roles/k3s_agent/defaults/main.yml": "extra_agent_args: --selinux\nansible_port: 1\nk3s_internal: 1",
    });
    expect(config).toMatchObject({ token: "play", serverConfig: { debug: true }, agentConfig: { selinux: true } });
    expect([config.nodes.a.ssh, config.nodes.b.ssh, notes]).toEqual([{ user: "ops" }, { port: 2200 }, {}]);
  });

  test("says which groups have which role", () => {
    const files = {
      "inventory/hosts": "[brains]\na\n[hands]\nb\n",
      "site.yml": site().replace(": server", ": brains").replace(": agent", ": hands"),
    };
    expect(rolesOf(inProject(files))).toBe("a:server b:agent");
    expect(rolesOf(inProject({ "site.yml": stringify([{ hosts: "all", roles: ["k3s_server", "k3s_agent"] }]) }))).toBe(
      "a:server b:agent",
    );
  });

  test("what it does beyond the stock one is a loss", () => {
    const { losses } = inProject({
      "site.yml": site(
        { hosts: "server", roles: ["shop"], tasks: [{ shell: "true" }] },
        { hosts: "agent", tasks: [{ debug: {} }] },
      ),
      "roles/shop/tasks/main.yml": "- debug: { var: colour }",
      "roles/k3s_server/templates/k3s.service.j2":
        "ExecStart=k3s server --token x \\\n --disable traefik {{ extra_server_args }}",
      "inventory/group_vars/all.yml": "colour: red\nunused: 1",
    });
    expect(Object.keys(losses)).toEqual(["the role shop", "a task for server", "--disable", "colour"]);
  });

  test("so is what was added to a stock role", () => {
    const tasks = [
      { "ansible.builtin.apt": { name: ["policycoreutils", "open-iscsi"] } },
      { block: [{ "community.general.zypper": "name={{ item }} state=present", loop: ["nfs-client", "apparmor"] }] },
      { apt: { upgrade: true } },
      { command: "k3s server --cluster-init --disable-helm-controller", when: "kubectl get nodes --no-headers" },
    ];
    const { losses } = inProject({
      "site.yml": site({ hosts: "all", roles: ["prereq"] }),
      "roles/prereq/tasks/main.yml": stringify(tasks),
      "roles/prereq/templates/k3s.nft.j2": "",
    });
    expect(Object.keys(losses)).toEqual(["--disable-helm-controller", "open-iscsi", "nfs-client"]);
    const withFile = inProject({ "site.yml": site(), "roles/k3s_agent/files/multipath.conf": "" });
    expect(withFile.losses).toEqual({ "the whole file": expect.stringContaining("prep.files") });
  });

  test("a role of one's own is not taken for the stock one of its name", () => {
    const { losses } = inProject({ "site.yml": site(), "roles/k3s_server/tasks/main.yml": "- shell: k3s server" });
    expect(Object.keys(losses)).toEqual(["the role k3s_server"]);
  });

  test("one of several must be chosen", () => {
    const files = { "a.yml": site(), "b.yml": site({ hosts: "all", vars: { token: "b" } }), "reset.yml": site() };
    const { folder, losses } = inProject(files);
    expect(losses["the playbook"]).toMatch(/b\.yml; choose with --playbook/);
    const chosen = convert(join(folder, "inventory"), VERSION, { playbook: join(folder, "b.yml") });
    expect([chosen.config.token, chosen.losses]).toEqual(["b", {}]);
  });

  test("relative paths start beside it", () => {
    const { config, folder } = inProject({
      "site.yml": site(),
      "files/app.yaml": "",
      "group_vars/all": "extra_manifests: [app.yaml]",
    });
    expect(config.addons.manifests).toEqual({ app: join(folder, "files/app.yaml") });
  });
});

describe("the hosts", () => {
  const OTHER_NAMES = "[brains]\na\n[hands]\nb\n[feet]\nc\n[printers]\nd\n";

  test("groups of other names are listed, and taken by option", () => {
    expect(() => convert(small("", OTHER_NAMES))).toThrow(/brains \(1\), hands \(1\).*--server-group/);
    const chosen = convert(small("", OTHER_NAMES), undefined, { serverGroup: "brains", agentGroup: "hands,feet" });
    expect([rolesOf(chosen), Object.keys(chosen.notes), chosen.losses]).toEqual([
      "a:server b:agent c:agent",
      ["d"],
      {},
    ]);
    expect(() => convert(small("", OTHER_NAMES), undefined, { serverGroup: "brain" })).toThrow("brain matches no host");
  });

  test.each([
    ["[master]\na\n[hands]\nx\n", true],
    [`${TWO_HOSTS}[gpu_workers]\nx\n`, true],
    [`x\n${TWO_HOSTS}`, true],
    [`${TWO_HOSTS}[mail_servers]\nx\n`, false],
    ["[master]\na\n[proxmox]\nx\n", false],
  ])("one that is left out of %j may be a node: %s", (hosts, isLoss) => {
    const { notes, losses } = convert(small("", hosts));
    expect(["x" in notes, "x" in losses]).toEqual([true, isLoss]);
  });

  test("several clusters in one folder are not merged silently", () => {
    const sites = { "east/hosts": "[server]\na\n", "west/hosts": "[server]\nb\n" };
    expect(convert(folderWith(sites), VERSION).losses["its servers"]).toContain("west/hosts");
    const withVariables = folderWith({ ...sites, "east/group_vars/all": "", "west/host_vars/b": "" });
    expect(() => convert(withVariables, VERSION)).toThrow(/give one of: .*east, .*west/);
  });

  test("their other groups become the stack's, with what their nodes share", () => {
    const hosts = `[server]\na\n[agent]\nb\nc\nd ansible_port=2200\n[disks]\nc\nd\n[a]\nb\n[k3s:children]\nserver\nagent
[disks:vars]\nansible_user=ops\nextra_agent_args=--node-label disk=ssd --debug`;
    const { config } = convert(small("", hosts));
    expect(config.groups).toEqual({
      "a-group": {},
      disks: { ssh: { user: "ops" }, labels: { disk: "ssd" }, config: { debug: true } },
    });
    expect(config.nodes.d).toEqual({ host: "d", role: "agent", ssh: { port: 2200 }, groups: ["disks"] });
  });

  test("a group outlives a setting that is refused", () => {
    const { config, losses } = convert(small("", `[server]\na\n[agent]\nb\nc\n[x]\nc extra_agent_args=--nope\n`));
    expect([config.groups, Object.keys(losses)]).toEqual([{ x: {} }, ["extra_agent_args --nope"]]);
  });
});

test.each([
  ["v1.20.15+k3s1", 1],
  ["v1.21.0+k3s1", 0],
])("k3s %s gives exit %i", async (release, exitCode) => {
  const result = await run(folderWith({ hosts: `${TWO_HOSTS}[all:vars]\nk3s_version=${release}\n` }));
  expect([result.exitCode, result.stderr.includes("v1.21.0+k3s1 or later")]).toEqual([exitCode, exitCode === 1]);
});
