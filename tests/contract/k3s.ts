// k3s from its first start to a restore. The configuration is written by hand, so that it can be wrong.
import { expect, test } from "vitest";
import type { Machines, Name } from "./contract";
import * as product from "./product";
import { sh } from "./product";

const DATA = "/var/lib/rancher/k3s";
const BINARY = "/usr/local/bin/k3s";
const [TOKEN, NEW_TOKEN] = ["swordfish", "marlinspike"];
const SECONDS = 120;
const DRAIN = { enabled: true, timeout: 30, deleteEmptyDirData: true, force: false };

const roleOf = (name: Name) => (name === "agent1" ? "agent" : "server");
const unitOf = (name: Name) => (name === "agent1" ? "k3s-agent.service" : "k3s.service");
const kubectl = (args: string[]) => sh`k3s kubectl --kubeconfig=/etc/rancher/k3s/k3s.yaml ${args}`;

/** Unlike a test library's polling, this follows whichever clock is in use. */
function eventually(check: () => Promise<unknown>) {
  return product.waitUntil({ node: "contract", what: "a case", seconds: SECONDS }, () =>
    check().then(() => undefined, String),
  );
}

export function k3sCases({ connect, address, artifacts, version }: Machines): void {
  const run = async (name: Name, script) => (await connect(name)).run("running a case", script);
  const attempt = async (name: Name, script) => (await connect(name)).attempt("running a case", script);
  const api = async (name: Name = "server1") => new product.Api(await connect(name), undefined as never);
  const members = async () => (await (await api()).members()).map(({ nodeName }) => nodeName).sort();
  const node = async (name: Name) => (await api()).node(name);
  const state = async (name: Name) => product.k3sStateOf(await connect(name), roleOf(name), DATA);
  const joining = async () => ({ server: `https://${await address("server1")}:6443`, token: TOKEN });
  let snapshot: string;

  async function configure(name: Name, flags) {
    const text = product.renderConfig({ "node-name": name, "node-ip": await address(name), ...flags });
    await product.reconcile(await connect(name), "config", product.file("/etc/rancher/k3s/config.yaml", text));
  }

  async function start(name: Name, flags) {
    await configure(name, flags);
    await product.restartService(await connect(name), roleOf(name), SECONDS);
  }

  async function failsWith(name: Name, message: string, flags) {
    const unit = unitOf(name);
    await configure(name, flags);
    const since = await run(name, sh`systemctl stop ${unit}; date +%s.%N; systemctl start --no-block ${unit}`);
    const journal = sh`journalctl -q -o cat -u ${unit} --since ${`@${since.trim().slice(0, -3)}`}`;
    await eventually(async () => expect(await run(name, journal)).toContain(message));
    expect((await state(name)).unit).toMatchObject({ active: true, running: false });
    await run(name, sh`systemctl stop ${unit}`);
  }

  test("a release is staged and installed", async () => {
    const install = async (name: Name) => {
      const machine = await connect(name);
      const { binary } = await product.resolveRelease(artifacts, version, machine.facts.architecture, false);
      const unit = product.renderUnit({ name: unitOf(name), role: roleOf(name), binary: BINARY });
      await product.reconcile(machine, "unit", product.file(`/etc/systemd/system/${unitOf(name)}`, unit));
      await product.stageRelease(machine, artifacts, version, { binary }, DATA);
      const staged = { copyOf: product.stagedPath(binary.sha256), sha256: binary.sha256 };
      await product.reconcile(machine, "binary", product.copiedFile(BINARY, staged, { mode: "0755" }));
      expect(await run(name, sh`k3s --version`)).toContain(`k3s version ${version} (`);
      expect(await state(name)).toMatchObject({ unit: { exists: true, active: false }, data: undefined });
    };
    await Promise.all((["server1", "server2", "agent1"] as const).map(install));
  });

  test("a server with cluster-init starts etcd, and registers", async () => {
    await start("server1", { token: TOKEN, "cluster-init": true, "not-a-flag": "only a warning on a server" });
    expect(await state("server1")).toMatchObject({ unit: { running: true, restarts: 0 }, data: "etcd" });
    expect(await (await api()).obstacle()).toBeUndefined();
    expect(await members()).toEqual(["server1"]);
    await eventually(async () =>
      expect(await node("server1")).toMatchObject({
        metadata: {
          labels: { "node-role.kubernetes.io/control-plane": "true", "node-role.kubernetes.io/etcd": "true" },
          annotations: { "etcd.k3s.cattle.io/node-address": await address("server1") },
        },
        status: { nodeInfo: { kubeletVersion: version } },
      }),
    );
  });

  test("it writes its token, a private kubeconfig and certificates for a year", async () => {
    const machine = await connect("server1");
    expect(await run("server1", sh`cat ${DATA}/server/token`)).toMatch(/^K10[0-9a-f]{64}::server:swordfish\n$/);
    expect(await run("server1", sh`stat -c %a /etc/rancher/k3s/k3s.yaml /etc/rancher/node/password`)).toBe(
      "600\n600\n",
    );
    const { certificate } = product.credentialsIn(await run("server1", sh`cat /etc/rancher/k3s/k3s.yaml`));
    for (const pem of [atob(certificate), await product.leafCertificate(machine, "server", DATA)])
      expect((product.expiryOf(pem).getTime() - Date.now()) / 86_400_000).toBeCloseTo(365, 0);
  });

  test("a wrong token, other critical flags, a name in use and a server's flag on an agent are refused", async () => {
    const right = await joining();
    const onServer = async () => {
      await failsWith("server2", "not authorized", { ...right, token: "wrong" });
      await failsWith("server2", "mismatched: cluster-cidr", { ...right, "cluster-cidr": "10.50.0.0/16" });
      await failsWith("server2", "duplicate node name found", { ...right, "node-name": "server1" });
      await run("server2", sh`rm -r ${DATA}/server`);
    };
    const onAgent = async () => {
      await failsWith("agent1", "flag provided but not defined: -tls-san", { ...right, "tls-san": "example.org" });
      await failsWith("agent1", "not authorized", { ...right, token: "wrong" });
      await failsWith("agent1", "Node password rejected", { ...right, "node-name": "server1" });
    };
    await Promise.all([onServer(), onAgent()]);
    expect(await members()).toEqual(["server1"]);
  });

  test("a server and an agent join, and the agent becomes Ready with its labels and taints", async () => {
    const marks = { "node-label": ["disk=ssd"], "node-taint": ["gpu=yes:NoSchedule"] };
    await Promise.all([start("server2", await joining()), start("agent1", { ...(await joining()), ...marks })]);
    expect(await (await api("server2")).members()).toContainEqual(
      expect.objectContaining({ nodeName: "server2", isLearner: false }),
    );
    await eventually(async () =>
      expect(await product.askOwnNode(await connect("agent1"), "agent1", DATA)).toMatchObject({
        metadata: { labels: { disk: "ssd" } },
        spec: { taints: [{ key: "gpu", value: "yes", effect: "NoSchedule" }] },
        status: { conditions: expect.arrayContaining([expect.objectContaining({ type: "Ready", status: "True" })]) },
      }),
    );
    const lease = ["get", "--raw", "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/agent1"];
    await eventually(async () => expect(await run("server1", kubectl(lease))).toContain('"renewTime"'));
  });

  test("a Node is cordoned, drained and uncordoned, and a stale patch is refused", async () => {
    const [server, before] = [await api(), await node("agent1")];
    await product.cordon(server, before);
    await product.drain(server, "agent1", "agent1", DRAIN);
    expect((await node("agent1")).spec.unschedulable).toBe(true);
    await product.uncordon(server, "agent1");
    expect((await node("agent1")).spec.unschedulable).toBeUndefined();
    const stale = { metadata: { resourceVersion: before.metadata.resourceVersion, labels: { disk: "hdd" } } };
    expect(await server.tryPatchNode("agent1", stale)).toContain("the object has been modified");
    expect(await server.node("nobody")).toBeUndefined();
  });

  test("a snapshot is saved under its name, its node and the time", async () => {
    const name = await product.saveEtcdSnapshot(await connect("server1"), { dataDir: DATA, apiPort: 6443 }, "case");
    expect(name).toMatch(/^case-server1-\d{10}$/);
    snapshot = `${DATA}/server/db/snapshots/${name}`;
    expect(await run("server1", sh`[ -s ${snapshot} ] && echo saved`)).toBe("saved\n");
  });

  test("a stopped agent's Node is still Ready, and goes when it is deleted", async () => {
    await run("agent1", sh`systemctl stop k3s-agent.service`);
    expect((await node("agent1")).status.conditions).toContainEqual(
      expect.objectContaining({ type: "Ready", status: "True" }),
    );
    await run("server1", kubectl(["delete", "node", "agent1", "--ignore-not-found", "--wait=false"]));
    await eventually(async () => expect(await node("agent1")).toBeUndefined());
  });

  test("a rotation changes the token on one server's disk only", async () => {
    await run("server1", sh`K3S_TOKEN=${TOKEN} k3s token rotate ${`--new-token=${NEW_TOKEN}`}`);
    expect(await product.storedToken(await connect("server1"), DATA)).toBe(NEW_TOKEN);
    expect(await product.storedToken(await connect("server2"), DATA)).toBe(TOKEN);
  });

  test("a stopped server refuses connections, and leaves the other of two without a quorum", async () => {
    const ask = (name: Name, path) => attempt(name, kubectl(["get", "--raw", path, "--request-timeout=3s"]));
    await run("server2", sh`systemctl stop k3s.service`);
    expect((await ask("server2", "/readyz")).stderr).toMatch(/connection to the server .* was refused/);
    await eventually(async () => expect((await ask("server1", "/db/info")).status).toBe(1));
  });

  test("after a rotation a server starts with the new token only", async () => {
    await failsWith("server2", "encrypted with different token", await joining());
    await start("server2", { ...(await joining()), token: NEW_TOKEN });
    expect(await members()).toEqual(["server1", "server2"]);
  });

  test("a member that is annotated for removal leaves etcd and writes a tombstone, and its Node stays", async () => {
    const dropIn = product.file("/run/systemd/system/k3s.service.d/case.conf", "[Service]\nRestart=no\n", {
      reload: ["systemctl", "daemon-reload"],
    });
    await product.reconcile(await connect("server2"), "drop-in", dropIn);
    await (await api()).patchNode("server2", { metadata: { annotations: { "etcd.k3s.cattle.io/remove": "true" } } });
    await eventually(async () => expect(await members()).toEqual(["server1"]));
    await eventually(async () => expect((await state("server2")).unit.active).toBe(false));
    expect((await attempt("server2", sh`[ -e ${DATA}/server/db/etcd/tombstone ]`)).status).toBe(0);
    await eventually(async () =>
      expect((await node("server2")).metadata.annotations).toHaveProperty(["etcd.k3s.cattle.io/removed-node-name"]),
    );
  });

  test("a snapshot restores with its own token only, and brings back its Nodes", async () => {
    const reset = sh`k3s server --cluster-reset ${`--cluster-reset-restore-path=${snapshot}`} 2>&1`;
    await run("server1", sh`systemctl stop k3s.service`);
    await configure("server1", { token: NEW_TOKEN });
    expect((await attempt("server1", reset)).stdout).toContain("encrypted with different token");
    await configure("server1", { token: TOKEN });
    expect(await run("server1", reset)).toContain("membership has been reset");
    await start("server1", { token: TOKEN });
    expect(await members()).toEqual(["server1"]);
    expect((await (await api()).nodes()).map(({ metadata }) => metadata.name)).toEqual([
      "agent1",
      "server1",
      "server2",
    ]);
  });
}
