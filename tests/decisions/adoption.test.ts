import { describe, expect, test } from "vitest";
import { describeCluster } from "../../cli/import/cluster/describe";
import { discover } from "../../cli/import/cluster/discover";
import { nodesAmong } from "../../cli/stack-nodes";
import { adoptionReport } from "../../cli/status/adoption";
import { newStack } from "../memory/engine";
import { binaryOf } from "../memory/releases";
import type { World } from "../memory/world";
import { addressOf, blank, CONFIG_FILE, fails, maxPods, nodesOf, running, succeeds, VERSION } from "./support";

const UNITS = "/etc/systemd/system";
const SECRET_LINE = "token: hunter22\n";

interface Install {
  args?: string;
  files?: Record<string, string>;
  /** Run before k3s starts. */
  script?: string;
}

/** A cluster that someone installed by hand. The first of the nodes initializes it. */
async function foreign(installs: Record<string, Install>, config = {}) {
  const names = Object.keys(installs);
  const scene = await blank(names.join(" "), { adopt: true, ...config });
  for (const [name, { args = "", files = {}, script = ":" }] of Object.entries(installs)) {
    const machine = scene.machine(name);
    const [role, unit] = name.startsWith("cp") ? ["server", "k3s"] : ["agent", "k3s-node"];
    const join = name === names[0] ? "--cluster-init" : `--server=https://${addressOf(names[0])}:6443`;
    const command = `/usr/local/bin/k3s ${role} ${join} --node-name=${name} ${args}`;
    machine.write("/usr/local/bin/k3s", binaryOf(VERSION), "755");
    machine.write(`${UNITS}/${unit}.service`, `[Service]\nRestart=always\nExecStart=${command}\n`);
    for (const [path, text] of Object.entries({ [CONFIG_FILE]: SECRET_LINE, ...files })) machine.write(path, text);
    expect(machine.sh(`${script}; systemctl enable --now --no-block ${unit}`).stderr).toBe("");
    await scene.world.wait(60);
    machine.markAsFound();
  }
  expect(scene.ready()).toEqual(names.toSorted());
  scene.world.resetCounts();
  return scene;
}

async function imported(world: World) {
  const found = await discover({ login: { host: addressOf("cp1"), user: "ops" }, shared: { user: "ops" } });
  await world.endRun();
  return describeCluster(found);
}

/** Without how it got in, and the defaults that our config file spells out. */
function effective({ runningFlags }) {
  const defaults = {
    "cluster-cidr": ["10.42.0.0/16"],
    "service-cidr": ["10.43.0.0/16"],
    "cluster-domain": ["cluster.local"],
  };
  const { server, "cluster-init": init, "node-ip": address, ...flags } = runningFlags;
  return { "data-dir": ["/var/lib/rancher/k3s"], ...defaults, ...flags };
}

describe("import from a running cluster", () => {
  test("changes nothing, and its up keeps every flag and pod", async () => {
    const ofServers = { args: "--disable=traefik --cluster-cidr=10.52.0.0/16 --write-kubeconfig=/root/admin.yaml" };
    const { world, machine, changed } = await foreign({
      cp1: ofServers,
      cp2: ofServers,
      cp3: ofServers,
      w1: { args: "--kubelet-arg=max-pods=90 --node-label=disk=ssd --node-taint=slow=yes:NoSchedule" },
      w2: { files: { [`${CONFIG_FILE}.d/more.yaml`]: "kubelet-arg+: [max-pods=90]\ndebug: true\n" } },
    });
    const names = ["cp1", "cp2", "cp3", "w1", "w2"];
    world.cluster.addPod({ name: "shop", node: "w1" });
    const before = names.map((name) => effective(machine(name)));

    const { config, lost } = await imported(world);
    expect(lost).toEqual([]);
    expect(changed()).toEqual([]);
    const stack = newStack(world, config);
    await succeeds(stack.up());
    expect(names.map((name) => effective(machine(name)))).toEqual(before);
    expect(world.cluster.pods).toMatchObject([{ name: "shop", node: "w1" }]);
    expect(world.events.filter((event) => event.includes("cordon"))).toEqual([]);
    expect((await succeeds(stack.preview({ refresh: true }))).steps).toEqual([]);
  });

  test("a node that does not answer is paused, and adopted once it does", async () => {
    const { world, machine } = await foreign({ cp1: {}, w1: {} });
    machine("w1").reachable = false;
    const { config, lost } = await imported(world);
    expect(lost).toEqual([expect.stringMatching(/^w1: is paused.*timed out/)]);
    const stack = newStack(world, config);
    await succeeds(stack.up());
    expect(machine("w1").differences()).toEqual([]);
    machine("w1").reachable = true;
    await succeeds(stack.set("nodes.w1.paused", undefined).up());
    expect(machine("w1").exists(`${UNITS}/k3s-node.service`)).toBe(false);
  });

  test("another machine at a node's address is not taken for it", async () => {
    const { world, machine } = await foreign({ cp1: {}, w1: {} });
    machine("w1").write("/var/lib/rancher/k3s/agent/server-ca.crt", "another cluster's");
    expect((await imported(world)).lost).toEqual([expect.stringContaining("is not this Node")]);
  });

  test("an agent is no way in", async () => {
    await foreign({ cp1: {}, w1: {} });
    await expect(discover({ login: { host: addressOf("w1") }, shared: {} })).rejects.toThrow("is an agent");
  });

  test("our own cluster comes back with all that its lost stack file had put on the nodes", async () => {
    const prep = {
      files: [{ path: "/etc/motd", content: "hello\n" }],
      sysctl: { "vm.panic_on_oom": "0", "net.core.somaxconn": "5000" },
    };
    const registries = { mirrors: { "docker.io": "https://mirror.example.com" } };
    const nodes = { ...nodesOf("cp1"), w1: { ...nodesOf("w1").w1, address: addressOf("w1"), labels: { disk: "ssd" } } };
    const { world, machine, changed } = await running("cp1 w1", {
      prep,
      registries,
      audit: true,
      nodes,
      agentConfig: maxPods(90),
    });
    world.cluster.addPod({ name: "shop", node: "w1" });
    const before = ["cp1", "w1"].map((name) => machine(name).runningFlags);
    const files = [
      "/etc/motd",
      "/etc/rancher/k3s/audit-policy.yaml",
      "/etc/rancher/k3s/registries.yaml",
      "/proc/sys/net/core/somaxconn",
    ];
    const texts = files.map((path) => machine("cp1").read(path));

    const { config, lost } = await imported(world);
    expect(lost).toEqual([]);
    const stack = newStack(world, config);
    await succeeds(stack.up());
    expect(["cp1", "w1"].map((name) => machine(name).runningFlags)).toEqual(before);
    expect(texts).not.toContain(undefined);
    expect(files.map((path) => machine("cp1").read(path))).toEqual(texts);
    expect(world.events.filter((event) => event.includes("cordon"))).toEqual([]);
    await succeeds(stack.set("removal.destroyAdopted", true).up());
    await succeeds(stack.destroy());
    expect(changed()).toEqual([]);
  });
});

describe("adoption", () => {
  const dropIn = { path: `${UNITS}/k3s.service.d/limits.conf`, content: "[Service]\nMemoryHigh=2G\n" };
  const configDropIn = { path: `${CONFIG_FILE}.d/90-own.yaml`, content: "debug: true\n" };

  test.each([
    ["are new", {}],
    ["are there already", { [dropIn.path]: dropIn.content, [configDropIn.path]: configDropIn.content }],
  ])("keeps the files of prep.files that %s", async (_, files) => {
    const { stack, machine } = await foreign({ cp1: { files } }, { prep: { files: [dropIn, configDropIn] } });
    await succeeds(stack.up());
    for (const { path, content } of [dropIn, configDropIn]) expect(machine("cp1").read(path)).toBe(content);
    expect((await succeeds(stack.preview({ refresh: true }))).steps).toEqual([]);
  });

  test("refuses when a config file in another place has another data directory", async () => {
    const { stack, machine } = await blank("cp1", { adopt: true });
    const unit = "[Service]\nEnvironmentFile=/opt/k3s.env\nExecStart=/usr/local/bin/k3s server\n";
    machine("cp1").write(`${UNITS}/k3s.service`, unit);
    machine("cp1").write("/opt/k3s.env", "K3S_CONFIG_FILE=/opt/k3s.yaml\n");
    machine("cp1").write("/opt/k3s.yaml.d/data.yaml", "data-dir: /srv/k3s\n");
    await fails(stack.up(), "k3s:dataDir is /var/lib/rancher/k3s, but the live value is /srv/k3s");
  });

  test("puts the old files back if k3s does not start", async () => {
    const { world, stack, machine } = await foreign({ cp1: { files: { [dropIn.path]: dropIn.content } } });
    const unit = machine("cp1").read(`${UNITS}/k3s.service`);
    world.inject({ how: "error", step: "starting k3s" });
    await fails(stack.up(), "put back");
    expect([`${UNITS}/k3s.service`, dropIn.path, CONFIG_FILE].map((path) => machine("cp1").read(path))).toEqual([
      unit,
      dropIn.content,
      SECRET_LINE,
    ]);
    await succeeds(stack.up());
  });

  test("a server whose etcd member is not named after its Node is adopted, and removed", async () => {
    const { world, stack } = await foreign({
      cp1: {},
      cp2: {},
      cp3: { files: { "/var/lib/rancher/k3s/server/db/etcd/name": "without-id-0123abcd" } },
    });
    expect(world.cluster.datastore.members.map(({ name }) => name)).toContain("without-id-0123abcd");
    await succeeds(stack.up());
    await succeeds(stack.set("nodes.cp3", undefined).set("datastore.allowEvenServers", true).up());
    expect(world.cluster.members).toEqual(["cp1", "cp2"]);
  });

  test("adopt can be removed without consent to destruction, and destroy still needs that", async () => {
    const { stack, machine, ready } = await foreign({ cp1: {}, w1: {} });
    await succeeds(stack.up());
    const starts = machine("cp1").starts;
    await succeeds(stack.set("adopt", undefined).up());
    await fails(stack.destroy(), "k3s:removal.destroyAdopted");
    await succeeds(stack.up());
    expect(ready()).toEqual(["cp1", "w1"]);
    expect(machine("cp1").starts).toBe(starts);
  });

  test("destroy takes the installer's links to k3s along, and no other", async () => {
    const script = "cd /usr/local/bin; ln -s k3s kubectl; ln -s /usr/local/bin/k3s crictl; ln -s /bin/sh ctr";
    const { stack, machine } = await foreign({ cp1: { script } }, { removal: { destroyAdopted: true } });
    await succeeds(stack.up());
    await succeeds(stack.destroy());
    expect(machine("cp1").sh("cd /usr/local/bin; echo *").stdout).toBe("ctr\n");
  });

  test("its report lists labels, taints, variables, registries, scripts and preparation", async () => {
    const files = {
      [dropIn.path]: `${dropIn.content}Environment=GOGC=50 K3S_KUBECONFIG_MODE=644\n`,
      "/etc/rancher/k3s/registries.yaml": "mirrors: {}\n",
      "/usr/local/bin/k3s-killall.sh": "#!/bin/sh\n",
    };
    const wanted = {
      registries: { mirrors: { "docker.io": "https://mirror.example.com" } },
      nodes: { cp1: { ...nodesOf("cp1").cp1, labels: { tier: "gold" } } },
    };
    // A stack that has been deployed elsewhere stands for the preview.
    const { state } = (await running("cp1", wanted)).stack;
    const { changed } = await foreign({ cp1: { args: "--node-label=a=b --node-taint=c=d:NoSchedule", files } });
    const planned = nodesAmong(state, undefined).map(({ token, node, ...entry }) => ({
      ...entry,
      node: { ...node, ssh: { host: node.ssh.host } },
    }));
    const { text, ok } = await adoptionReport(planned);
    for (const line of [
      "flag write-kubeconfig-mode: 644 -> unset",
      "flag node-label: drops a=b",
      "flag node-taint: drops c=d:NoSchedule",
      "gives the Node the label tier=gold",
      "drops the variable GOGC; to keep it, set it in k3s:env",
      `drops MemoryHigh= of ${dropIn.path}`,
      "replaces /etc/rancher/k3s/registries.yaml",
      "moves aside /usr/local/bin/k3s-killall.sh",
      "prepares the machine, where fs.inotify.max_user_watches is",
    ])
      expect(text).toContain(line);
    expect(text).not.toMatch(/hunter22|may change|k3s-uninstall/);
    expect(ok).toBe(true);
    expect(changed()).toEqual([]);
  });
});
