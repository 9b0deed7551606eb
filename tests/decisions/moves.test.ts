// A server that gets another address.
import { expect, test } from "vitest";
import { K3sAgent, K3sServer } from "../../components";
import { addressOf, CONFIG_FILE, entry, fails, JOIN_FILE, NEXT_PATCH, running, succeeds, VERSION } from "./support";

const [OLD, NEW] = [addressOf("cp1"), "192.0.2.99"];
const ETCD = { datastore: "etcd" };

/** Each gives cp1 the address `NEW`, and edits the stack to match. */
const WAYS = {
  "address is edited"({ world, stack }) {
    world.machine(OLD).host.aliases.push(NEW);
    stack.set("nodes.cp1.address", NEW);
  },
  "the machine is renumbered"({ world, stack }) {
    world.renumber(OLD, NEW);
    stack.set("nodes.cp1.host", NEW);
  },
};

async function withData(names: string, config: object = ETCD, program?) {
  const scene = await running(names, config, program);
  scene.world.cluster.addVolume({ claim: "precious", node: "cp1" });
  const [server, { identity }] = [scene.machine("cp1"), scene.world.cluster.datastore];
  async function expectAt(address: string) {
    await scene.world.wait(60);
    const { datastore } = scene.world.cluster;
    expect([datastore.identity, datastore.objects.volumes.length]).toEqual([identity, 1]);
    expect(server.runningFlags["node-ip"]).toEqual([address]);
    expect(scene.ready()).toEqual(names.split(" "));
    expect(scene.cordoned()).toEqual([]);
    expect((await succeeds(scene.stack.up({ refresh: true }))).steps).toEqual([]);
  }
  return { ...scene, server, expectAt };
}

test.each(Object.keys(WAYS))("the only etcd server moves with its data when %s", async (way) => {
  const scene = await withData("cp1 w1");
  const { world, stack, machine, expectAt } = scene;
  WAYS[way](scene);
  await succeeds(stack.preview());
  const { log, outputs } = await succeeds(stack.up());
  expect(log).toMatch(/saved a copy of its datastore as \S+before-move/);
  expect(machine("w1").read(JOIN_FILE)).toContain(`https://${NEW}:6443`);
  expect(outputs.kubeconfig).toContain(`https://${stack.config.nodes.cp1.host}:6443`);
  await expectAt(NEW);
  await succeeds(stack.destroy());
  expect(world.machines.flatMap((one) => one.differences())).toEqual([]);
});

test("a whole network is renumbered and upgraded in one edit", async () => {
  const scene = await withData("cp1 w1");
  WAYS["the machine is renumbered"](scene);
  scene.world.renumber(addressOf("w1"), "192.0.2.98");
  await succeeds(scene.stack.set("nodes.w1.host", "192.0.2.98").set("version", NEXT_PATCH).up());
  await scene.expectAt(NEW);
  expect(scene.world.cluster.nodes.map(({ version }) => version)).toEqual([NEXT_PATCH, NEXT_PATCH]);
});

test("the agents of a server on SQLite follow it too, and one that was paused does so later", async () => {
  const scene = await withData("cp1 w1 w2", { datastore: "sqlite" });
  WAYS["the machine is renumbered"](scene);
  await succeeds(scene.stack.set("nodes.w2.paused", true).up());
  await succeeds(scene.stack.set("nodes.w2.paused", undefined).up());
  await scene.expectAt(NEW);
});

/** The steps from the first that changes the server's k3s to the last on its agent, without those that only look. */
const CHANGING = /ledger|stopping|starting|copying|keeping|giving|writing|updating|draining|tidying/;

test.each(Object.keys(WAYS))(
  "when %s, a run that is cut off after any change is finished by the next",
  async (way) => {
    for (let skip = 0; ; skip++) {
      const scene = await withData("cp1 w1");
      WAYS[way](scene);
      const step = ({ step }) => CHANGING.test(step) && !step.startsWith("reading");
      const fault = scene.world.inject({ how: skip % 2 ? "kill" : "lost-link", step, skip, when: "after" });
      await scene.stack.up();
      if (!fault.struck) return expect(skip).toBeGreaterThan(10);
      await succeeds(scene.stack.up());
      await scene.expectAt(NEW);
    }
  },
  120_000,
);

test.each(["copying etcd's files", "giving etcd the new address"])(
  "a move that fails after %s can be reverted",
  async (step) => {
    const scene = await withData("cp1 w1");
    WAYS["address is edited"](scene);
    scene.world.inject({ how: "lost-link", step, when: "after" });
    await fails(scene.stack.up());
    await succeeds(scene.stack.set("nodes.cp1.address", undefined).up());
    await scene.expectAt(OLD);
    expect(scene.machine("w1").read(JOIN_FILE)).toContain(OLD);
  },
);

test("with other servers, before or after the edit, a new address is refused in preview", async () => {
  const { stack, addMachines } = await running("cp1", ETCD);
  addMachines("cp2 cp3");
  stack.set("nodes.cp2", entry("cp2")).set("nodes.cp3", entry("cp3"));
  await fails(stack.set("nodes.cp1.address", NEW).preview(), "add the other servers afterwards");
  await succeeds(stack.set("nodes.cp1.address", OLD).up());
  await fails(
    stack.set("nodes.cp1.address", NEW).preview(),
    /other members: put the edit back, or remove it.*add it again/,
  );
  await fails(stack.set("nodes.cp1.address", undefined).set("nodes.cp1.interface", "eth1").preview(), "other members");
});

const THREE = { datastore: { type: "etcd", allowEvenServers: true } };

test.each(["put back", "removed and added"])(
  "a renumbered member of three is refused, and can be %s",
  async (remedy) => {
    const scene = await withData("cp1 cp2 cp3", THREE);
    const { world, stack, server } = scene;
    const config = server.read(CONFIG_FILE);
    WAYS["the machine is renumbered"](scene);
    await fails(stack.up(), `etcd knows it as ${OLD}`, "other members (cp2, cp3)", "remove cp1 from k3s:nodes");
    expect([server.read(CONFIG_FILE), world.cluster.members]).toEqual([config, ["cp1", "cp2", "cp3"]]);

    if (remedy === "put back") world.renumber(NEW, OLD);
    else await succeeds(stack.set("nodes.cp1", undefined).set("removal.discardVolumes", ["cp1"]).up());
    await succeeds(stack.set("nodes.cp1", { role: "server", host: server.address }).up());
    await scene.expectAt(server.address);
  },
);

test("a server that has lost its address with no edit is told what to set, and then moves", async () => {
  const scene = await withData("cp1");
  const { stack, server } = scene;
  WAYS["address is edited"](scene);
  await succeeds(stack.up());
  server.host.aliases = [];
  await fails(
    stack.up({ refresh: true }),
    `no longer has ${NEW}`,
    "set the node's address",
    "With other servers, remove",
  );
  await succeeds(stack.set("nodes.cp1.address", OLD).up());
  await scene.expectAt(OLD);
});

function alone({ nodes: { cp1, ...others } }) {
  const { role, ...place } = cp1;
  const first = new K3sServer("cp1", { version: VERSION, ...place });
  for (const [name, { host, role }] of Object.entries<{ host; role }>(others)) {
    const Node = role === "server" ? K3sServer : K3sAgent;
    new Node(name, { version: VERSION, host, server: first.url, token: first.token });
  }
}

test("a lone agent follows a lone server that moves", async () => {
  const scene = await withData("cp1 w1", {}, alone);
  WAYS["the machine is renumbered"](scene);
  await succeeds(scene.stack.up());
  await scene.expectAt(NEW);
});

test.each(Object.keys(WAYS))("when %s, etcd itself tells that a lone server has company", async (way) => {
  const scene = await withData("cp1 cp2 cp3", {}, alone);
  const config = scene.server.read(CONFIG_FILE);
  WAYS[way](scene);
  await fails(scene.stack.up(), "other members (cp2, cp3)", "remove cp1 from the program");
  expect(scene.inOrder("reset etcd")).toEqual([]);
  expect(scene.server.read(CONFIG_FILE)).toBe(config);
});

test("a server whose etcd has no quorum is not reset", async () => {
  const scene = await withData("cp1 cp2", {}, alone);
  scene.machine("cp2").stopK3s();
  WAYS["the machine is renumbered"](scene);
  await fails(scene.stack.up(), "may have other members");
  expect(scene.world.cluster.members).toEqual(["cp1", "cp2"]);
});
