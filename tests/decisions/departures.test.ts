// Nodes that are deleted with no Membership to see them out: those that are used alone, and those of a `destroy`.
import { expect, onTestFinished, test, vi } from "vitest";
import { K3sAgent, K3sServer } from "../../components";
import { Failure } from "../../providers/common/report";
import * as localKubectl from "../../providers/procedures/addons/local-kubectl";
import { newStack } from "../memory/engine";
import { addressOf, fails, running, succeeds, VERSION } from "./support";

/** cp1 initializes the cluster, and the others join it. */
function program({ nodes, withKubeconfig }) {
  const first = new K3sServer("cp1", { version: VERSION, host: nodes.cp1.host });
  const joining = { version: VERSION, server: first.url, token: first.token };
  for (const [name, { host, role }] of Object.entries<{ host; role }>(nodes).slice(1)) {
    if (role === "agent")
      new K3sAgent(name, { ...joining, host, ...(withKubeconfig && { kubeconfig: first.kubeconfig }) });
    else new K3sServer(name, { ...joining, host });
  }
}

const alone = (names: string, config = {}) => running(names, config, program);
const nodeNames = (world) => world.cluster.nodes.map(({ name }) => name);

function asReleased(stack) {
  for (const { outputs } of stack.state) for (const key of ["alone", "follows"]) delete outputs?.[key];
}

test.each(["today's", "a released"])(
  "lone servers that leave the program leave etcd first, in %s state",
  async (age) => {
    const { world, stack, changed, inOrder } = await alone("cp1 cp2 cp3");
    if (age === "a released") asReleased(stack);
    await succeeds(stack.set("nodes.cp2", undefined).set("nodes.cp3", undefined).up());
    expect(inOrder("left etcd").sort()).toEqual(["cp2", "cp3"]);
    expect([world.cluster.members, nodeNames(world), world.cluster.hasQuorum]).toEqual([["cp1"], ["cp1"], true]);
    expect(Object.keys(world.cluster.datastore.objects.passwords)).toEqual(["cp1"]);
    expect(changed()).toEqual(["cp1"]);
  },
);

test("destroy takes all lone servers but the last out of etcd", async () => {
  const { stack, changed, inOrder } = await alone("cp1 cp2 cp3");
  expect((await succeeds(stack.destroy())).log).not.toContain("could not leave");
  expect(inOrder("left etcd")).toHaveLength(2);
  expect(changed()).toEqual([]);
});

test("a lone server whose k3s is stopped leaves through the server that it joined", async () => {
  const { world, stack, machine } = await alone("cp1 cp2 cp3");
  machine("cp3").stopK3s();
  await succeeds(stack.set("nodes.cp3", undefined).up());
  expect([world.cluster.members, nodeNames(world)]).toEqual([
    ["cp1", "cp2"],
    ["cp1", "cp2"],
  ]);
});

test("lone servers without a quorum are destroyed, with the command that is left to run", async () => {
  const { stack, machine, changed } = await alone("cp1 cp2");
  machine("cp1").stopK3s();
  expect((await succeeds(stack.destroy())).log).toMatch(/could not leave[^]*kubectl delete node cp2/);
  expect(changed()).toEqual([]);
});

test.each(["deleting the Node", "deleting the password"])(
  "a lone server's removal that is killed after %s heals",
  async (step) => {
    const { world, stack, changed } = await alone("cp1 cp2");
    world.inject({ how: "kill", step, when: "after" });
    await fails(stack.set("nodes.cp2", undefined).up());
    await world.wait(60);
    expect((await succeeds(stack.up())).log).not.toContain("could not leave");
    expect([world.cluster.members, nodeNames(world), changed()]).toEqual([["cp1"], ["cp1"], ["cp1"]]);
  },
);

function spyOnKubectl() {
  const spy = vi.spyOn(localKubectl, "deleteObjects").mockResolvedValue();
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test("a lone agent without a kubeconfig prints the command that deletes its Node", async () => {
  const kubectl = spyOnKubectl();
  const { stack, changed } = await alone("cp1 w1");
  expect((await succeeds(stack.set("nodes.w1", undefined).up())).log).toContain("`kubectl delete node w1`");
  expect(kubectl).not.toHaveBeenCalled();
  expect(changed()).toEqual(["cp1"]);
});

test("a lone agent takes a kubeconfig with no restart, never gets to see it, and is stopped before its Node goes", async () => {
  const { stack, machine, started } = await alone("cp1 w1");
  const kubectl = spyOnKubectl().mockImplementation(async () => expect(machine("w1").service).toBe("stopped"));
  await succeeds(stack.set("withKubeconfig", true).up());
  expect(started()).toEqual([]);
  expect((await succeeds(stack.set("nodes.w1", undefined).up())).log).not.toContain("kubectl delete node");
  expect(kubectl.mock.calls).toEqual([[expect.stringContaining(addressOf("cp1")), ["Node/w1"], expect.any(Number)]]);
  expect(machine("w1").steps.filter(({ script }) => script.includes("client-key-data"))).toEqual([]);
});

test("a kubeconfig that no longer works does not block a lone agent's delete", async () => {
  spyOnKubectl().mockRejectedValue(new Failure("Unauthorized"));
  const { stack, changed } = await alone("cp1 w1", { withKubeconfig: true });
  expect((await succeeds(stack.destroy())).log).toMatch(/Unauthorized[^]*kubectl delete node w1/);
  expect(changed()).toEqual([]);
});

const TWO = { datastore: { type: "etcd", allowEvenServers: true } };

test.each(["cp1", "cp2"])(
  "destroy --target of %s leaves the other server its quorum, and up brings it back",
  async (name) => {
    const { world, stack, ready } = await running("cp1 cp2", TWO);
    const { identity } = world.cluster.datastore;
    await succeeds(stack.destroy({ target: [`Install k3s-${name}`], targetDependents: true }));
    expect(world.cluster.members).toEqual(["cp1", "cp2"].filter((other) => other !== name));
    expect(world.cluster.hasQuorum).toBe(true);
    await succeeds(stack.up());
    expect([ready(), world.cluster.datastore.identity]).toEqual([["cp1", "cp2"], identity]);
  },
);

test.each([false, true])(
  "destroy of two servers with keepData %s leaves machines that up can use",
  async (keepData) => {
    const config = { ...TWO, token: "a-token", removal: { keepData }, preflight: { waive: ["leftovers"] } };
    const { world, stack, ready, inOrder } = await running("cp1 cp2", config);
    await succeeds(stack.destroy());
    expect(inOrder("left etcd")).toHaveLength(keepData ? 0 : 1);
    if (keepData) expect(world.cluster.members).toEqual(["cp1", "cp2"]);
    expect([(await succeeds(stack.up())).ok, ready()]).toEqual([true, ["cp1", "cp2"]]);
  },
);

test("destroy of two servers does not wait for the quorum that one of them has taken away", async () => {
  const { world, stack, machine, changed } = await running("cp1 cp2", TWO);
  const stopOther = () => machine("cp1").stopK3s();
  const fault = world.inject({ how: stopOther, step: "listing etcd's members", skip: 1, when: "after" });
  const { log } = await succeeds(stack.destroy({ target: ["Install k3s-cp2"], targetDependents: true }));
  expect(fault.struck).toBe(true);
  expect(log).not.toContain("gave up waiting");
  await succeeds(stack.destroy());
  expect(changed()).toEqual([]);
});

test.each(["today's", "a released"])(
  "destroy of three servers asks each one thing of the API, in %s state",
  async (age) => {
    const { world, stack, changed } = await running("cp1 cp2 cp3 w1");
    if (age === "a released") asReleased(stack);
    expect((await succeeds(stack.destroy())).log).not.toContain("kubectl");
    const asked = world.steps.filter(({ script }) => script.includes("k3s kubectl"));
    expect(asked.map(({ node }) => node).sort()).toEqual(["cp1", "cp2", "cp3"]);
    expect(changed()).toEqual([]);
  },
);

test("stopped lone servers are started by a refresh, although the tainted one that they join by has no quorum", async () => {
  const tainted = ({ nodes }) => {
    const first = new K3sServer("cp1", { version: VERSION, host: nodes.cp1.host, taints: ["a=b:NoSchedule"] });
    for (const name of ["cp2", "cp3"])
      new K3sServer(name, { version: VERSION, server: first.url, token: first.token, host: nodes[name].host });
  };
  const { stack, machine, started } = await running("cp1 cp2 cp3", {}, tainted);
  for (const name of ["cp2", "cp3"]) machine(name).stopK3s();
  await succeeds(stack.up({ refresh: true }));
  expect(started()).toEqual(["cp2", "cp3"]);
});

test("a stack whose nodes another has adopted leaves them alone when it is destroyed, also with --refresh", async () => {
  const { world, stack, ready } = await running("cp1 w1");
  await succeeds(newStack(world, { ...stack.config, adopt: true }).up());
  const { log } = await succeeds(stack.destroy({ refresh: true }));
  expect(log).toContain("cp1 was set up by a newer state or another stack");
  expect(ready()).toEqual(["cp1", "w1"]);
});
