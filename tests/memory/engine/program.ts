// Runs a program in the real SDK, and hands each resource that it registers to the model.
import * as pulumi from "@pulumi/pulumi";
import { RegisterResourceResponse, Result } from "@pulumi/pulumi/proto/resource_pb.js";
import { withLocalStorage } from "@pulumi/pulumi/runtime/state.js";
import { unwrapped } from "./secrets";
import type { Goal, Properties } from "./state";
import { unpackedStruct } from "./structs";

export interface Program {
  /** The name of the stack that it runs in. */
  stack: string;
  run(): object | void;
}

export interface Answer {
  failed?: boolean;
  id?: string;
  /** Its create was left out, or it was skipped after the failure of a dependency, so its outputs are unknown. */
  unknown?: boolean;
  /** With their secrets wrapped. */
  outputs?: Properties;
}

/** The engine, as the program sees it. Outputs are in the SDK's form, with their secrets wrapped. */
export interface Monitor {
  register(goal: Goal): Promise<Answer>;
  registerOutputs(urn: string, outputs: Properties): void;
}

function goalOf(request): Goal {
  const [type, name, parent] = [request.getType(), request.getName(), request.getParent()];
  const qualifiedType = parent ? `${parent.split("::")[2]}$${type}` : type;
  const provider = request.getProvider().replace(/::[^:]*$/, "");
  const { values, marks } = unwrapped(request.getObject().toJavaScript());
  return {
    urn: `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::${qualifiedType}::${name}`,
    type,
    label: `${type.split(":").at(-1)} ${name}`,
    custom: request.getCustom(),
    inputs: values,
    secrets: { inputs: marks },
    additionalSecretOutputs: request.getAdditionalsecretoutputsList(),
    dependencies: [parent, provider, request.getDeletedwith(), ...request.getDependenciesList()].filter(Boolean),
    protect: request.getProtect(),
    retainOnDelete: request.getRetainondelete(),
    deletedWith: request.getDeletedwith() || undefined,
  };
}

function responseOf(urn: string, { failed, id = "", unknown = false, outputs = {} }: Answer) {
  return new RegisterResourceResponse()
    .setUrn(urn)
    .setId(id)
    .setUnknown(unknown)
    .setResult(failed ? Result.FAIL : Result.SUCCESS)
    .setObject(unpackedStruct(outputs));
}

/** Gives the program's outputs. It never ends if a registration is left unanswered, as in a run that has failed. */
export function runProgram(program: Program, preview: boolean, monitor: Monitor) {
  return withLocalStorage(async (): Promise<Properties> => {
    const refuse = () => {
      throw new Error("The engine model has no invokes, and reads no existing resource");
    };
    await pulumi.runtime.setMocks({ newResource: refuse, call: refuse }, "project", program.stack, preview);
    // `newResource` is told neither a resource's options nor its dependencies.
    Object.assign(pulumi.runtime.getMonitor(), {
      registerResource(request, respond) {
        const goal = goalOf(request);
        void monitor.register(goal).then((answer) => respond(null, responseOf(goal.urn, answer)));
      },
      registerResourceOutputs(request, respond) {
        monitor.registerOutputs(request.getUrn(), request.getOutputs().toJavaScript());
        respond(null, {});
      },
    });
    const outputs = await pulumi.runtime.serializeProperties("outputs", program.run() ?? {});
    await pulumi.runtime.waitForRPCs();
    return outputs;
  });
}
