// Runs a program against Pulumi's mock monitor, and records the resources that it registers.
import * as pulumi from "@pulumi/pulumi";
import { vi } from "vitest";
import { Cluster } from "../../components";
import * as sdkInternals from "../../providers/pulumi/sdk-internals";

const SECRET_MARK = "4dabf18193072939515e22adb298388d";

export interface Registered {
  urn: string;
  type: string;
  /** The last part of the type, such as `Install` or `ConfigMap`. */
  kind: string;
  name: string;
  /** With secrets unwrapped. */
  inputs: ReturnType<typeof JSON.parse>;
  /** The dotted paths of the inputs that are secret. */
  secrets: string[];
  /** The whole request, for its options: `deletedwith`, `protect`, `provider`, `retainondelete`… */
  options: ReturnType<typeof JSON.parse>;
}

export class Graph {
  constructor(readonly resources: Registered[]) {}

  all(kind: string) {
    return this.resources.filter((resource) => resource.kind === kind);
  }

  /** The one resource of a kind whose name ends so. */
  one(kind: string, ending = "") {
    const found = this.all(kind).filter(({ name }) => name.endsWith(ending));
    if (found.length !== 1) throw new Error(`${found.length} resources are a ${kind} named *${ending}`);
    return found[0];
  }

  /** Whether `later` waits for `earlier`, directly or not. */
  waitsFor(later: Registered, earlier: Registered, seen = new Set<string>()): boolean {
    const direct = [...later.options.dependenciesList, later.options.provider.replace(/::[^:]*$/, "")];
    const unseen = this.resources.filter(({ urn }) => direct.includes(urn) && !seen.has(urn) && seen.add(urn));
    return unseen.some((next) => next === earlier || this.waitsFor(next, earlier, seen));
  }
}

function unwrap(value, path: string, secrets: string[]) {
  if (typeof value !== "object" || value === null) return value;
  if (SECRET_MARK in value && "value" in value) return (secrets.push(path.slice(1)), unwrap(value.value, path, []));
  const entries = Object.entries(value).map(([key, item]) => [key, unwrap(item, `${path}.${key}`, secrets)]);
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

/** What our providers would answer. */
function resultsOf(kind: string, given) {
  const inputs = unwrap(given, "", []);
  if (kind === "Identity") return { cluster: "cluster-id", token: "generated-token" };
  if (kind === "Claim") return { hostKey: "ssh-ed25519 AAAA" };
  if (kind === "Credentials") return { credentials: { ca: "Y2E=", certificate: "Y2VydA==", key: "a2V5" } };
  if (kind !== "Roster") return {};
  const names = Object.keys(inputs.members);
  const servers = names
    .filter((name) => inputs.members[name].role === "server")
    .map((name) => ({ cluster: inputs.cluster, name, ssh: inputs.members[name].ssh }));
  const known = names.map((name) => [name, { hostKey: "ssh-ed25519 AAAA", nodeName: name, addresses: [] }]);
  const endpoint = { node: servers[0]?.name, host: servers[0]?.ssh.host };
  return { known: Object.fromEntries(known), servers, leaving: [], endpoint };
}

interface RunOptions {
  preview?: boolean;
  /** More outputs for a resource of this kind. */
  outputs?: (kind: string, inputs) => object | undefined;
}

export async function run(program: () => unknown, { preview = false, outputs }: RunOptions = {}) {
  // A resource depends on some of those that it waits for only if they fail, so that is how the graph shows them.
  vi.spyOn(sdkInternals, "hasSucceeded").mockResolvedValue(false);
  const kindOf = (type: string) => type.split(":").at(-1);
  const newResource = ({ type, name, inputs }) => ({
    id: `${name}-id`,
    state: { ...inputs, ...resultsOf(kindOf(type), inputs), ...outputs?.(kindOf(type), inputs) },
  });
  await pulumi.runtime.setMocks({ newResource, call: ({ inputs }) => inputs }, "project", "dev", preview);

  const resources: Registered[] = [];
  const monitor = pulumi.runtime.getMonitor();
  const register = monitor.registerResource.bind(monitor);
  monitor.registerResource = (request, ...rest) => {
    const answer = rest.pop();
    return register(request, ...rest, (error, response) => {
      const secrets = [];
      const [type, name, urn] = [request.getType(), request.getName(), response?.getUrn()];
      const inputs = unwrap(request.getObject().toJavaScript(), "", secrets);
      resources.push({ urn, type, kind: kindOf(type), name, inputs, secrets, options: request.toObject() });
      answer(error, response);
    });
  };
  await program();
  await pulumi.runtime.waitForRPCs();
  return new Graph(resources);
}

/** A cluster of one server, unless `args` says otherwise. */
export function deploy(args: object = {}, { secretArgs, ...options }: RunOptions & { secretArgs?: string[] } = {}) {
  const minimal = { version: "v1.34.3+k3s1", nodes: { cp1: { host: "192.0.2.11", role: "server" } } };
  return run(() => new Cluster("k3s", { ...minimal, ...args }, { secretArgs }), options);
}
