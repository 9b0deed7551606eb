// What people do to a node by hand.
import { expect, test } from "vitest";
import { ClusterRun } from "../../providers/procedures/run";
import { CONFIG_FILE, fails, JOIN_FILE, maxPods, running, succeeds } from "./support";

const LEDGER = "/var/lib/k3s-pulumi/ledger.json";
const UNIT = "/etc/systemd/system/k3s.service";

test.each([
  ["emptied", (machine) => machine.write(LEDGER, "")],
  ["deleted", (machine) => machine.remove("/var/lib/k3s-pulumi")],
])("destroy uninstalls k3s although the ledger was %s, and says what stays", async (_title, lose) => {
  const { stack, machine } = await running("cp1");
  lose(machine("cp1"));
  expect((await succeeds(stack.destroy())).log).toMatch(/ledger was missing.*sysctls/);
  expect(machine("cp1").service).toBe("absent");
  for (const path of [CONFIG_FILE, "/var/lib/rancher/k3s/server", "/usr/local/bin/k3s", "/usr/local/bin/kubectl"]) {
    expect(machine("cp1").exists(path), path).toBe(false);
  }
});

test("without a ledger, a k3s with another token is left alone", async () => {
  const { stack, machine } = await running("cp1", { token: "our-token" });
  machine("cp1").remove("/var/lib/k3s-pulumi");
  machine("cp1").write(CONFIG_FILE, machine("cp1").read(CONFIG_FILE).replace("our-token", "their-token"));
  await succeeds(stack.destroy());
  expect(machine("cp1").service).toBe("running");
});

test("a truncated ledger comes with a command that leads back to a sound node", async () => {
  const { world, stack, machine, ready } = await running("cp1 w1");
  const { identity } = world.cluster.datastore;
  machine("cp1").write(LEDGER, machine("cp1").read(LEDGER).slice(0, 200));
  const { error } = await fails(stack.refresh(), "is damaged");
  machine("cp1").sh(/`(mv .*?)`/.exec(error)[1]);
  await succeeds(stack.up({ refresh: true }));
  expect(world.cluster.datastore.identity).toBe(identity);
  expect(ready()).toEqual(["cp1", "w1"]);
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
});

test("an agent is taken back after the loss of its ledger, also with the state of the first release", async () => {
  const { stack, machine, ready } = await running("cp1 w1");
  stack.state = stack.state.map(({ outputs: { generation: _generation, ...outputs }, ...rest }) => ({
    ...rest,
    outputs,
  }));
  machine("w1").remove("/var/lib/k3s-pulumi");
  await succeeds(stack.up({ refresh: true }));
  expect(ready()).toEqual(["cp1", "w1"]);
});

test("servers that have all lost their ledgers are restarted one at a time", async () => {
  const { world, stack, ready } = await running("cp1 cp2 cp3");
  for (const machine of world.machines) machine.remove("/var/lib/k3s-pulumi");
  await succeeds(stack.up({ refresh: true }));
  expect([world.mostServersDown, ready()]).toEqual([1, ["cp1", "cp2", "cp3"]]);
});

test("a token that was rotated by hand on one server keeps the others from restarting", async () => {
  const { stack, machine, started } = await running("cp1 cp2 cp3", { token: "our-token" });
  machine("cp3").sh("k3s token rotate --new-token=their-token");
  await fails(stack.set("serverConfig", maxPods(90)).up({ continueOnError: true }), "cp3: the token was rotated");
  expect(started()).toEqual([]);
});

test("a ledger from a later release is not called damaged", async () => {
  const { stack, machine } = await running("cp1");
  machine("cp1").write(LEDGER, machine("cp1").read(LEDGER).replace('"format":1', '"format":2'));
  await fails(stack.refresh(), "from a later release");
});

test("a comment above our unit's header does not make the node an adopted one", async () => {
  const { stack, machine, changed } = await running("cp1");
  machine("cp1").write(UNIT, `# mine\n${machine("cp1").read(UNIT)}`);
  await succeeds(stack.up({ refresh: true, replace: ["Claim k3s-cp1"] }));
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test.each([
  [
    `${UNIT}.d/own.conf`,
    "[Service]\nExecStart=\nExecStart=/usr/local/bin/k3s server --debug\n",
    "replaces k3s's command line",
  ],
  [`${UNIT}.env`, "K3S_DEBUG=true\n", "sets k3s's environment"],
  [`${CONFIG_FILE}.d/90-own.yaml`, "data-dir: /srv/k3s\nkubelet-arg+: [v=2]\n", "overrides data-dir,"],
])("a refresh names %s, which overrides us, and leaves it there", async (path, text, said) => {
  const { stack, machine } = await running("cp1", { serverConfig: maxPods(90) });
  expect((await succeeds(stack.refresh())).log).not.toContain("whatever the stack file says");
  machine("cp1").write(path, text);
  expect((await succeeds(stack.up({ refresh: true }))).log).toContain(`${path} ${said}`);
  expect(machine("cp1").read(path)).toBe(text);
});

test("destroy removes a kubelet directory that was moved, also after it was moved back", async () => {
  const { stack, machine } = await running("cp1", { serverConfig: { "kubelet-arg": ["root-dir=/srv/kubelet"] } });
  machine("cp1").write("/srv/kubelet/pods/uid/file", "");
  await succeeds(stack.set("serverConfig", undefined).up());
  expect(machine("cp1").exists("/srv/kubelet/pods/uid/file")).toBe(true);
  await succeeds(stack.destroy());
  expect(machine("cp1").differences()).toEqual([]);
});

test("a server's turn excludes all others, and agents go in batches between", async () => {
  const run = new ClusterRun();
  const [atWork, seen] = [new Set<string>(), []];
  const take = (name: string) =>
    run.inTurn(name, name.startsWith("cp") ? "server" : "agent", 2, async () => {
      atWork.add(name);
      await new Promise((resolve) => setImmediate(resolve));
      seen.push([...atWork]);
      atWork.delete(name);
    });
  const first = ["w1", "w2", "w3"].map(take);
  await new Promise((resolve) => process.nextTick(resolve));
  await Promise.all([...first, ...["cp1", "w4", "cp2"].map(take)]);
  expect(seen).toHaveLength(6);
  expect(seen.filter((names) => names.some((name) => name.startsWith("cp")))).toEqual([["cp1"], ["cp2"]]);
  expect(Math.max(...seen.map((names) => names.length))).toBe(2);
});

test("a server that was reset by hand into a cluster of its own is not removed with that cluster's data", async () => {
  const { world, stack, machine } = await running("cp1 cp2 cp3", { datastore: { allowEvenServers: true } });
  machine("cp3").stopK3s();
  await machine("cp1").sh("k3s kubectl delete node cp3 --wait=false");
  machine("cp3").remove(JOIN_FILE);
  await machine("cp3").sh("k3s server --cluster-reset");
  machine("cp3").startK3s();
  await world.wait(60);
  expect(world.clusters).toHaveLength(2);

  await fails(stack.set("nodes.cp3", undefined).up(), "cp3: it runs another cluster than cp1 does");
  expect(world.clusters).toHaveLength(2);

  machine("cp3").stopK3s();
  await succeeds(stack.up());
  expect(machine("cp3").datastore).toBeUndefined();
});

test("once a refresh has found etcd without quorum, up is not green until the paused server is back", async () => {
  const { stack, machine, started } = await running("cp1 cp2", { datastore: { allowEvenServers: true } });
  await succeeds(stack.set("nodes.cp2.paused", true).up());
  machine("cp2").stopK3s();
  await fails(stack.up({ refresh: true }), "cp1's API is not ready", "remove its `paused`");
  await fails(stack.up(), "remove its `paused`");
  await succeeds(stack.set("nodes.cp2.paused", undefined).up());
  expect(started()).toEqual(["cp2"]);
});
