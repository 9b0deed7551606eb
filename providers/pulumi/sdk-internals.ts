// Everything that relies on how Pulumi's Node SDK works inside. tests/graph/sdk-internals.test.ts checks each.
import type { Output } from "@pulumi/pulumi";
import { createRequire, Module } from "node:module";
import { connect } from "node:net";

/** Stands for any value that is not known in preview. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isKnown(value: unknown): boolean {
  return !JSON.stringify(value ?? null).includes(UNKNOWN);
}

/**
 * Pulumi runs the provider text that is stored with a resource, so that text only loads the installed code.
 * It is written out rather than serialized, which keeps it short and the same everywhere.
 */
export function providerStub(type: string): { __provider: string } {
  return {
    __provider: `exports.handler=()=>require("module").createRequire(process.cwd()+"/")("k3s-pulumi/provider").provider("${type}")`,
  };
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

/** The SDK formats a call stack for each promise that it makes, only to show it when debugging leaks. */
export function dropCallStacksFromNowOn(): void {
  Error.stackTraceLimit = 0;
}

/** Whether a config key holds a secure value. The SDK exports the function, but leaves it out of its types. */
export function isConfigSecret(runtime: object, key: string): boolean {
  return (runtime as { isConfigSecret: (key: string) => boolean }).isConfigSecret(key);
}

/** The SDK puts each result on the resource object, under its own name, for the inputs that were `undefined`. */
export function resultOf<T>(resource: object, key: PropertyKey): T {
  return (resource as Record<PropertyKey, T>)[key] as T;
}

const OUTPUT_KEYS = Symbol("the properties that get an Output");

type Properties = Record<string, unknown> & { [OUTPUT_KEYS]?: string[] };
type Transfer = (resource: object, label: string, properties: Properties) => unknown;

let isTransferWrapped = false;

/**
 * The SDK makes an Output of every input of a resource, which is half of the memory of a program with many nodes.
 * Spread this into the inputs to have that done only for these keys. All inputs still go to the engine.
 */
export function outputsOnlyFor(keys: string[]): object {
  if (!isTransferWrapped) {
    isTransferWrapped = true;
    const rpc = createRequire(__filename)("@pulumi/pulumi/runtime/rpc") as { transferProperties: Transfer };
    const transfer = rpc.transferProperties;
    rpc.transferProperties = (resource, label, properties) => {
      const chosen = properties[OUTPUT_KEYS]?.map((key) => [key, properties[key]] as const);
      return transfer(resource, label, chosen ? Object.fromEntries(chosen) : properties);
    };
  }
  return { [OUTPUT_KEYS]: keys };
}

/** A preview takes a result that the state lacks for unknown. This takes one that is unknown for absent. */
export function absentIfUnknown<T>(result: Output<T>): Promise<T | undefined> {
  return (result as unknown as { promise: () => Promise<T | undefined> }).promise();
}

/** Whether this is the process in which the SDK runs a program. */
export function isProgram(): boolean {
  return /[/\\]cmd[/\\]run\b/.test(process.argv[1] ?? "");
}

export function isProviderHost(): boolean {
  return process.argv[1]?.includes("dynamic-provider") ?? false;
}

/**
 * The SDK loads the TypeScript compiler at every start, and needs it only to serialize functions. This puts that off
 * until the compiler is used. `sdkFile` is any file of the SDK.
 */
export function loadCompilerOnDemand(sdkFile: string): void {
  const fromSdk = createRequire(sdkFile);
  let shim: string;
  try {
    shim = fromSdk.resolve("@pulumi/pulumi/typescript-shim");
  } catch {
    return;
  }
  if (fromSdk.cache[shim]) return;
  const compiler = (): object => {
    if (fromSdk.cache[shim] === placeholder) delete fromSdk.cache[shim];
    return fromSdk(shim) as object;
  };
  const exports = new Proxy({}, { get: (_empty, key): unknown => Reflect.get(compiler(), key) });
  const placeholder = Object.assign(new Module(shim), { filename: shim, loaded: true, exports });
  fromSdk.cache[shim] = placeholder;
}

/** Becomes the project's own host of dynamic providers, as Pulumi's `pulumi-resource-pulumi-nodejs` does. */
export function runProviderHost(): void {
  const fromProject = createRequire(`${process.cwd()}/`);
  const host = fromProject.resolve("@pulumi/pulumi/cmd/dynamic-provider");
  process.argv[1] = host;
  loadCompilerOnDemand(host);
  fromProject(host);
}

interface CallError {
  message?: string;
  metadata?: { set: (key: string, value: string) => void };
}

function markIfEngineStopped(reason: unknown): void {
  const error = reason as CallError | undefined;
  if (error?.message?.endsWith("Resource monitor is terminating"))
    error.metadata?.set("pulumi-error-already-reported", "true");
}

/**
 * After a refusal the engine stops, and the SDK would print the program's unanswered calls as a crash. With this they
 * count as reported, and the program still fails. Outside the SDK's own process, a listener would hide real crashes.
 */
export function endQuietlyAfterRefusal(): void {
  if (isProgram() && !process.listeners("unhandledRejection").includes(markIfEngineStopped))
    process.prependListener("unhandledRejection", markIfEngineStopped);
}

interface OutputInternals {
  __pulumiOutput: true;
  isKnown: Promise<boolean>;
  allResources(): Promise<Set<unknown>>;
}

const isOutput = (value: unknown): value is OutputInternals => value instanceof Object && "__pulumiOutput" in value;

/** Waits for the resource's step. A failure leaves its properties unknown, and a create that is left out its id. */
export async function hasSucceeded(resource: { urn: unknown; id?: unknown }): Promise<boolean> {
  const properties = Object.entries(resource).filter(([key]) => key !== "urn" && key !== "id");
  const signs = [resource.id, properties.map(([, value]) => value).find(isOutput)].filter(isOutput);
  return (await Promise.all(signs.map((sign) => sign.isKnown))).every(Boolean);
}

interface ResourceProto {
  RegisterResourceResponse: { prototype: { getResult: (this: unknown) => number } };
  Result: { FAIL: number };
}

/** Calls back when the engine says that any resource of the program has failed, as it does only with --continue-on-error. */
export function onFailedResource(handle: () => void): void {
  const proto = createRequire(__filename)("@pulumi/pulumi/proto/resource_pb") as ResourceProto;
  const response = proto.RegisterResourceResponse.prototype;
  const { getResult } = response;
  response.getResult = function () {
    const result = getResult.call(this);
    if (result === proto.Result.FAIL) handle();
    return result;
  };
}

/** Changes an Output so that those who take it do not depend on its resources, unless its value stays unknown. */
export function forgetResources<T extends object>(output: T, evenIfUnknown: boolean): T {
  const internals = output as OutputInternals;
  const resources = internals.allResources();
  internals.allResources = async () => (evenIfUnknown || (await internals.isKnown) ? new Set() : resources);
  return output;
}

/**
 * Makes a step's error carry state. The engine then saves `outputs`, beside the old inputs if there are any, and updates
 * the resource in the next run even if nothing differs. The host adds the stub only to the outputs of a success.
 */
export function unfinishedStep(error: Error, id: string, outputs: object, given: { __provider?: unknown }): Error {
  return Object.assign(error, {
    id,
    properties: { ...outputs, __provider: given.__provider },
    reasons: [error.message],
  });
}

const INTERVAL_MS = 200;

/**
 * The provider host does not notice when the engine is killed, and would go on changing machines with nobody to record
 * it. This makes it end with the engine, whose address is its last argument, in a way that runs its `exit` handlers.
 */
export function endWithEngine(): void {
  const port = /^127\.0\.0\.1:(\d+)$/.exec(process.argv.at(-1) ?? "")?.[1];
  if (!port || !isProviderHost()) return;
  const knock = (): void => {
    const socket = connect(Number(port), "127.0.0.1", () => socket.destroy());
    socket.on("error", (error: NodeJS.ErrnoException) => error.code === "ECONNREFUSED" && process.exit(1));
  };
  setInterval(knock, INTERVAL_MS).unref();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
}
