// A resource's provider, called as the SDK's host for dynamic providers calls it.
import { isDeepStrictEqual } from "node:util";
import { provider } from "../../../providers";
import type { Goal, Properties, Resource } from "./state";

export interface Plugin {
  check(olds: Properties, news: Properties): Promise<{ inputs: Properties; failures: string[] }>;
  diff(old: Resource, news: Properties): Promise<"same" | "update" | "replace">;
  create(inputs: Properties): Promise<{ id?: string; outputs: Properties }>;
  update(old: Resource, news: Properties): Promise<Properties>;
  /** Gives nothing for a resource that is gone. */
  read(old: Resource): Promise<Pick<Resource, "inputs" | "outputs"> | undefined>;
  delete(old: Resource): Promise<void>;
}

/** Every value crosses a process boundary, so neither side can see what the other does to it afterwards. */
const copy = <T>(value: T): T => JSON.parse(JSON.stringify(value));

/** Runs the stored stub, with this checkout's source as the installed package. */
function load(stub: string) {
  const installed = (specifier: string) => ({ "k3s-pulumi/provider": { provider } })[specifier];
  const exports = { handler: undefined };
  new Function("exports", "require", stub)(exports, () => ({ createRequire: () => installed }));
  return exports.handler();
}

function dynamic(__provider: string): Plugin {
  const methods = load(__provider);
  const stored = (properties: Properties) => ({ ...copy(properties), __provider });
  return {
    async check(olds, news) {
      const { inputs = news, failures = [] } = await methods.check(copy(olds), copy(news));
      return { inputs: stored(inputs), failures: failures.map(({ reason }) => reason) };
    },
    async diff(old, news) {
      const { changes, replaces = [] } = await methods.diff(old.id, copy(old.outputs), copy(news));
      if (!(changes ?? !isDeepStrictEqual(old.inputs, news))) return "same";
      return replaces.length > 0 ? "replace" : "update";
    },
    async create(inputs) {
      const { id, outs = {} } = await methods.create(copy(inputs));
      return { id, outputs: stored(outs) };
    },
    update: async (old, news) => stored((await methods.update(old.id, copy(old.outputs), copy(news)))?.outs ?? {}),
    async read(old) {
      const { id, props = {}, inputs = old.inputs } = await methods.read(old.id, copy(old.outputs));
      return id ? { inputs: stored(inputs), outputs: stored(props) } : undefined;
    },
    delete: (old) => methods.delete(old.id, copy(old.outputs)),
  };
}

/** For components, and for other packages' resources, such as hooks and Kubernetes objects: it only keeps state. */
function inert({ custom }: Goal): Plugin {
  return {
    check: async (_olds, inputs) => ({ inputs, failures: [] }),
    diff: async (old, news) => (isDeepStrictEqual(old.inputs, news) ? "same" : "update"),
    create: async (inputs) => (custom ? { id: "id", outputs: inputs } : { outputs: {} }),
    update: async (old, news) => (custom ? news : old.outputs),
    read: async ({ inputs, outputs }) => ({ inputs, outputs }),
    delete: async () => {},
  };
}

const loaded = new Map<string, Plugin>();

export function pluginOf(resource: Goal): Plugin {
  const stub = resource.inputs.__provider;
  if (!stub) return inert(resource);
  if (!loaded.has(stub)) loaded.set(stub, dynamic(stub));
  return loaded.get(stub);
}
