import * as pulumi from "@pulumi/pulumi";
import { sha256 } from "../common/fingerprint";
import { isContext, RESOURCE_KEY } from "./context";
import { endQuietlyAfterRefusal, outputsOnlyFor, providerStub, resultOf } from "./sdk-internals";

/** `T`, with an Output allowed in place of any part. */
export type Inputs<T> = { [K in keyof T]: Input<T[K]> };
type Input<T> = T extends object ? Inputs<T> | pulumi.Output<T> : pulumi.Input<T>;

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
    // Every node has several resources, and of these only the results are read. `hasSucceeded` needs one property.
    const slim = "node" in inputs && outputsOnlyFor([...results.map(String), "node"]);
    super(token, name, { ...placeholders, ...inputs, ...own, ...slim, ...providerStub(type) }, opts);
    endQuietlyAfterRefusal();
  }

  /** One of the `results` that the constructor was given. */
  result<K extends keyof Results>(key: K): pulumi.Output<Results[K]> {
    return resultOf(this, key);
  }
}
