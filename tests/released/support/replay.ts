// Runs today's program on a recorded stack. Each resource is found in the state as Pulumi's engine would find it, by
// its URN or an alias, and is answered with the outputs stored there.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { compileFunction } from "node:vm";
import * as pulumi from "@pulumi/pulumi";
import { RegisterResourceResponse } from "@pulumi/pulumi/proto/resource_pb";
import * as library from "../../../components";
import type { Stack } from "./fixtures";
import { onTheWire } from "./secrets";

type Json = ReturnType<typeof JSON.parse>;

export interface Registered {
  urn: string;
  /** The whole request, for its options. */
  request: Json;
  inputs: Json;
  /** The options that keep it from being deleted, which it also inherits from its parent. */
  guards: Record<"protect" | "retainOnDelete" | "deletedWith", boolean>;
  /** Absent for a resource that Pulumi would create. */
  stored?: Json;
}

const ROOT = "pulumi:pulumi:Stack";

function partsOf(urn: string) {
  const [, , types, ...name] = urn.split("::");
  return { types, type: types.split("$").at(-1), name: name.join("::") };
}

function urnOf(type: string, name: string, parent: string) {
  const above = parent && partsOf(parent).types !== ROOT ? `${partsOf(parent).types}$` : "";
  return `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::${above}${type}::${name}`;
}

/** The resource's own aliases, and those that it inherits from a parent whose URN was `parentWas`. */
function aliasesOf({ type, name, parent, aliasesList, aliasurnsList }, parentWas?: string): string[] {
  const fromSpec = (spec) => urnOf(spec.type || type, spec.name || name, spec.noparent ? "" : spec.parenturn || parent);
  const own = [...aliasurnsList, ...aliasesList.map(({ urn, spec }) => urn || fromSpec(spec))];
  if (!parentWas || parentWas === parent) return own;

  const [prefix, earlierPrefix] = [partsOf(parent).name, partsOf(parentWas).name];
  const inherited = [{ type, name }, ...own.map(partsOf)].map((child) => {
    const renamed = child.name.startsWith(prefix) ? earlierPrefix + child.name.slice(prefix.length) : child.name;
    return urnOf(child.type, renamed, parentWas);
  });
  return [...own, ...inherited];
}

/** The stack's own program if it has one, and else ours. Gives its exports. */
async function runProgram({ folder }: Stack) {
  const path = join(folder, "program.cjs");
  if (existsSync(path)) {
    const packages = { "@pulumi/pulumi": pulumi, "k3s-pulumi": library };
    const module = { exports: {} };
    compileFunction(readFileSync(path, "utf8"), ["require", "module"])((name) => packages[name], module);
    return module.exports;
  }
  // A module runs only once under each name.
  const main = join(import.meta.dirname, `../../../index.ts?run=${crypto.randomUUID()}`);
  return { ...(await import(main)) };
}

export async function replay(stack: Stack, program: (stack: Stack) => unknown = runProgram) {
  const [, stackName, project] = /^urn:pulumi:(.*?)::(.*?)::/.exec(stack.resources[0].urn);
  await pulumi.runtime.setMocks({ newResource: undefined, call: ({ inputs }) => inputs }, project, stackName, false);
  const config = Object.entries<Json>(stack.config);
  pulumi.runtime.setAllConfig(
    Object.fromEntries(config.map(([key, { value }]) => [key, value])),
    config.filter(([, { secret }]) => secret).map(([key]) => key),
  );

  const resources: Registered[] = [];
  let outputs;
  const monitor = pulumi.runtime.getMonitor();
  monitor.registerResource = (message, ...rest) => {
    const request = message.toObject();
    const urn = urnOf(request.type, request.name, request.parent);
    const parent = resources.find((earlier) => earlier.urn === request.parent);
    const [stored] = [urn, ...aliasesOf(request, parent?.stored?.urn)].flatMap((known) =>
      stack.resources.filter((candidate) => candidate.urn === known),
    );
    const object = message.getObject();
    const guards = {
      protect: Boolean(request.protect ?? parent?.guards.protect),
      retainOnDelete: Boolean(request.retainondelete ?? parent?.guards.retainOnDelete),
      deletedWith: Boolean(request.deletedwith || parent?.guards.deletedWith),
    };
    resources.push({ urn, request, inputs: object.toJavaScript(), guards, stored });

    const response = new RegisterResourceResponse().setUrn(urn).setId(stored?.id ?? "new");
    response.setObject(stored ? object.constructor.fromJavaScript(onTheWire(stored.outputs)) : object);
    rest.at(-1)(null, response);
  };
  monitor.registerResourceOutputs = (message, ...rest) => {
    if (partsOf(message.getUrn()).type === ROOT) outputs = message.getOutputs().toJavaScript();
    rest.at(-1)(null, {});
  };

  const [cwd, { stackTraceLimit }] = [process.cwd(), Error];
  process.chdir(stack.folder);
  try {
    await pulumi.runtime.runInPulumiStack(async () => program(stack));
    await pulumi.runtime.waitForRPCs();
  } finally {
    process.chdir(cwd);
    Error.stackTraceLimit = stackTraceLimit;
  }
  return { resources, outputs };
}
