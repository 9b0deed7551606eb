// With --continue-on-error, Pulumi runs its deletes although a failure has made it skip the rest.
import { devNull } from "node:os";
import { expect, test } from "vitest";
import { Cluster } from "../../components";
import { program as toys } from "../memory/engine/conformance/toys.mjs";
import { addressOf, blank, fails, running, succeeds } from "./support";

const REFUSAL = "Nothing is deleted in this run";

/** Leaves the old copy waiting for its delete, and the new one without ownership. */
async function replaceWhilePaused({ stack, world }, label) {
  stack.set("nodes.cp1.paused", true).set("nodes.cp2.labels", { tier: "a" });
  world.inject({ how: "error", machine: "cp2", step: "looking for k3s's data" });
  await fails(stack.up({ replace: [label] }));
  expect(stack.state.filter((resource) => resource.label === label)).toHaveLength(2);
}

test.each(["Claim", "RcLocal", "Swap", "System", "Sysctls", "Install"])(
  "a paused server's replaced %s undoes nothing in a run whose Roster fails",
  async (type) => {
    const scene = await running("cp1 cp2 cp3");
    const { stack, machine } = scene;
    const before = machine("cp1").differences();
    await replaceWhilePaused(scene, `${type} k3s-cp1`);
    await fails(stack.set("network.podCidr", "10.50.0.0/16").up({ continueOnError: true }), REFUSAL);
    await succeeds(stack.set("network", undefined).up());
    expect([machine("cp1").differences(), machine("cp1").service]).toEqual([before, "running"]);
  },
);

/** Each makes the cluster depend on a resource of another provider, such as a cloud's machine. */
const WAYS = {
  "a host": (vm, args) => {
    const host = vm.result.apply(() => addressOf("cp1"));
    return new Cluster("k3s", { ...args, nodes: { ...args.nodes, cp1: { role: "server", host } } });
  },
  "a password": (vm, args) => new Cluster("k3s", { ...args, ssh: { sudoPassword: vm.result } }),
  dependsOn: (vm, args) => new Cluster("k3s", args, { dependsOn: [vm] }),
  "an apply": (vm, args) => ({ kubeconfig: vm.result.apply(() => new Cluster("k3s", args).kubeconfig) }),
};

test.each(Object.keys(WAYS))("no node goes when a resource fails that the cluster needs by %s", async (way) => {
  const program = ({ size, ...args }) => ({ kubeconfig: WAYS[way](toys({ vm: { value: size } }).vm, args).kubeconfig });
  const { world, stack, machine, ready } = await blank("cp1 w1", { size: 1, hooks: { beforeRemoval: ":" } }, program);
  const env = { TOY_CALLS: devNull };
  await succeeds(stack.up({ env }));
  world.cluster.addVolume({ claim: "photos", node: "w1" });

  stack.set("size", 2).set("nodes.w1", undefined);
  const { steps } = await fails(stack.up({ continueOnError: true, env: { ...env, TOY_FAULT: "update vm" } }), REFUSAL);
  expect([steps, machine("w1").service, ready()]).toEqual([[], "running", ["cp1", "w1"]]);
  await fails(stack.up({ env }), "k3s:removal.discardVolumes");
});
