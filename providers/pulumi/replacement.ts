// Pulumi replaces a resource by deleting it. These keep that from harming a machine.
import { Failure } from "../common/report";
import { runOf } from "../procedures/run";
import type { Target } from "../ssh/target";
import { foresee } from "./preview";
import type { Bag, Provider } from "./provider";
import { isKnown } from "./sdk-internals";

type NodeKey = Pick<Target, "cluster" | "name">;

function admitReplacement(node: NodeKey): void {
  const run = runOf(node);
  if (run.mayReplaceMachineOf === node.name) {
    const text = "drain, leave the cluster, delete the machine with its disks, and create a new one";
    if (run.outlook && !run.replacedMachines.has(node.name))
      foresee(run.outlook, [{ node: node.name, type: "remove", text }]);
    return void run.replacedMachines.add(node.name);
  }
  const refusal = new Failure(
    `${node.name}: this change replaces its machine, and all that is on its disks would be lost. ` +
      `Undo the change, or agree with k3s:proxmox.replace: ${node.name}. Machines are replaced one for each \`pulumi up\`.`,
  );
  throw Object.assign(refusal, { stack: "" });
}

/**
 * Has a resource with the inputs `machine` and `node` deleted before its machine is replaced. The engine first asks
 * those that take the machine's id whether they go too: the only moment to refuse the replacement or drain the node.
 */
export function goingWithMachine(type: string, provider: Provider): Provider {
  const nodeIn = (bag: Bag): NodeKey => bag.node as NodeKey;
  const keyOf = (bag: Bag): string => `${type} ${nodeIn(bag).name}`;
  return {
    ...provider,
    async check(olds, news) {
      if (olds.node) runOf(nodeIn(olds)).checkedResources.add(keyOf(olds));
      return (await provider.check?.(olds, news)) ?? {};
    },
    async diff(id, olds, news) {
      // The engine's question is a diff like any other, but for the check that has not come before it.
      if (isKnown(news.machine) || runOf(nodeIn(olds)).checkedResources.has(keyOf(olds)))
        return (await provider.diff?.(id, olds, news)) ?? {};
      admitReplacement(nodeIn(olds));
      return { changes: true, replaces: ["machine"] };
    },
  };
}

/**
 * `--replace` and `state taint` create a new copy of a resource and then delete the old one, and both stand for the
 * same things on a machine. So the delete does nothing when this run's program still has the resource.
 */
export function keptWhenReplaced(type: string, nodeIn: (bag: Bag) => NodeKey, provider: Provider): Provider {
  const keyOf = (bag: Bag): string => `${type} ${nodeIn(bag).name}`;
  return {
    ...provider,
    async check(olds, news) {
      const run = runOf(nodeIn(news));
      run.isDeploying = true;
      run.checkedResources.add(keyOf(news));
      return (await provider.check?.(olds, news)) ?? {};
    },
    async delete(id, state) {
      if (!runOf(nodeIn(state)).checkedResources.has(keyOf(state))) await provider.delete?.(id, state);
    },
  };
}
