// The Proxmox provider looks for a container only on the hypervisor that Pulumi's state names, and never updates that.
import { Command } from "commander";
import * as z from "zod";
import { allReported } from "../providers/common/report";
import { containerInputs, containerResults, whereIs } from "../providers/procedures/proxmox/container";
import { disconnectAll } from "../providers/ssh/pool";
import { pulumi } from "./pulumi";
import { plainValue } from "./stack-nodes";
import { nameIn } from "./urn";

const bag = z.record(z.string(), z.unknown());
const resource = z.looseObject({ urn: z.string(), type: z.string(), inputs: bag.optional(), outputs: bag.optional() });
const exported = z.looseObject({ deployment: z.looseObject({ resources: z.array(resource).default([]) }) });
const container = z.intersection(containerInputs, containerResults);

type Resource = z.output<typeof resource>;

/** Corrects the provider's resource for one node in place, and says so. Gives nothing if it was right. */
async function follow(ours: Resource, state: Resource[]): Promise<string | undefined> {
  const known = container.parse(ours.outputs);
  const { node, vmId, seen } = known;
  if (node.instance === undefined || node.paused || !seen) return undefined;
  const machine = state.find((one) => one.type.endsWith(":ContainerLegacy") && nameIn(one.urn) === nameIn(ours.urn));
  if (!machine?.inputs || !machine.outputs)
    throw new Error(
      `${node.name}: a refresh has dropped container ${vmId} from the state. ` +
        "Bring back the state from before it with `pulumi stack import`, and run this again.",
    );
  const [from, to] = [String(machine.outputs.nodeName), await whereIs(known, seen)];
  if (from === to) return undefined;
  machine.inputs.nodeName = machine.outputs.nodeName = to;
  return `${node.name}: container ${vmId} has moved from ${from} to ${to}`;
}

async function relocate({ stack }: { stack?: string }): Promise<void> {
  const readable = exported.parse(
    JSON.parse(await pulumi(["stack", "export", "--show-secrets"], { stack }), plainValue),
  );
  const stored = await pulumi(["stack", "export"], { stack });
  const state = exported.parse(JSON.parse(stored));
  const containers = readable.deployment.resources.filter(({ type }) => type.endsWith("/k3s:ProxmoxContainer"));
  const moves = (await allReported(containers.map((one) => follow(one, state.deployment.resources)))).filter(Boolean);
  if (moves.length === 0) return console.log("No container that the stack created has moved.");
  if (stored !== (await pulumi(["stack", "export"], { stack })))
    throw new Error("Another run has changed the stack's state meanwhile. Nothing was changed; run this again.");
  await pulumi(["stack", "import"], { stack, input: JSON.stringify(state) });
  console.log([...moves, "Run `pulumi up --refresh` to prepare the new hypervisors."].join("\n"));
}

export const relocateCommand = new Command("relocate")
  .description("after a Proxmox migration, tell Pulumi's state where the containers that it created are")
  .option("-s, --stack <name>", "the stack; by default the selected one")
  .action((options: { stack?: string }) => relocate(options).finally(disconnectAll));
