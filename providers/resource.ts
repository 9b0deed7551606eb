import * as pulumi from "@pulumi/pulumi";
import { isContext, RESOURCE_KEY } from "./context";
import { sha256 } from "./fingerprint";

/** `T`, with an Output allowed in place of any part. */
export type Inputs<T> = { [K in keyof T]: Input<T[K]> };
type Input<T> = T extends object ? Inputs<T> | pulumi.Output<T> : pulumi.Input<T>;

/**
 * Pulumi runs the provider text that is stored with a resource, so that text only loads the installed code.
 * It is written out rather than serialized, which keeps it short and the same everywhere.
 */
function stub(type: string): string {
  return `exports.handler=()=>require("module").createRequire(process.cwd()+"/")("k3s-pulumi/provider").provider("${type}")`;
}

/** A promise, because an Output of the parent's URN would have the resource wait for itself and all its siblings. */
function keyOf(name: string, token: string, parent?: pulumi.Resource): Promise<string> {
  return new Promise((resolve) =>
    pulumi.createUrn(name, token, parent).apply((urn) => resolve(sha256(urn).slice(0, 12))),
  );
}

/** A dynamic resource whose provider is registered under `type` in `providers/index.ts`. */
export class K3sResource<Given, Results = object> extends pulumi.CustomResource {
  constructor(
    type: string,
    name: string,
    inputs: Inputs<Given>,
    opts: pulumi.CustomResourceOptions,
    results: (keyof Results)[] = [],
  ) {
    const token = `pulumi-nodejs:dynamic/k3s:${type}`;
    const placeholders = Object.fromEntries(results.map((key) => [key, undefined]));
    const own = Object.keys(inputs).some(isContext) && { [RESOURCE_KEY]: keyOf(name, token, opts.parent) };
    super(token, name, { ...placeholders, ...inputs, ...own, __provider: stub(type) }, opts);
  }

  /** One of the `results` that the constructor was given. */
  result<K extends keyof Results>(key: K): pulumi.Output<Results[K]> {
    return (this as unknown as { [P in keyof Results]: pulumi.Output<Results[P]> })[key];
  }
}

/**
 * Pulumi saves the call stack of each resource's constructor, and formats another for each of its promises. For the
 * resources of nodes, that would be a third of the state and of the program's time.
 */
export function withoutCallStacks<T>(create: () => T): T {
  const { prepareStackTrace } = Error as { prepareStackTrace: unknown };
  Error.prepareStackTrace = String;
  try {
    return create();
  } finally {
    Object.assign(Error, { prepareStackTrace });
  }
}
