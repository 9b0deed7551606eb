// Before the engine deletes a machine to replace it, it asks the resources that take the machine's id whether they
// go too, and deletes those first. That is the only moment at which a replacement can be refused or a node drained.
import type { Bag, Provider } from "../lifecycle";
import { isKnown } from "../lifecycle";
import { Failure } from "../report";

interface OfNode {
  cluster: string;
  name: string;
}

const keyOf = ({ cluster, name }: OfNode): string => `${cluster}/${name}`;

const consented = new Set<string>();
const condemned = new Set<string>();

export const allowReplacement = (node: OfNode): void => void consented.add(keyOf(node));

/** Whether the node's machine is being replaced in this run, as opposed to removed or destroyed. */
export const isBeingReplaced = (node: OfNode): boolean => condemned.has(keyOf(node));

function condemn(node: OfNode): void {
  if (consented.has(keyOf(node))) return void condemned.add(keyOf(node));
  const refusal = new Failure(
    `${node.name}: this change replaces its machine, and all that is on its disks would be lost. ` +
      `Undo the change, or agree with k3s:proxmox.replace: ${node.name}. Machines are replaced one for each \`pulumi up\`.`,
  );
  throw Object.assign(refusal, { stack: "" });
}

/** Has a resource with the inputs `machine` and `node` deleted before its machine is replaced. */
export function goingWithMachine(provider: Provider): Provider {
  // The engine's question is a diff like any other, but for the check that has not come before it.
  const checked = new Set<string>();
  const nodeIn = (bag: Bag): OfNode => bag.node as OfNode;
  return {
    ...provider,
    async check(olds, news) {
      if (olds.node) checked.add(keyOf(nodeIn(olds)));
      return (await provider.check?.(olds, news)) ?? {};
    },
    async diff(id, olds, news) {
      if (isKnown(news.machine) || checked.has(keyOf(nodeIn(olds))))
        return (await provider.diff?.(id, olds, news)) ?? {};
      condemn(nodeIn(olds));
      return { changes: true, replaces: ["machine"] };
    },
  };
}
