// Everything that relies on how Pulumi's Node SDK works inside. tests/unit/sdk-internals.test.ts checks each.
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
export function providerStub(type: string): string {
  return `exports.handler=()=>require("module").createRequire(process.cwd()+"/")("k3s-pulumi/provider").provider("${type}")`;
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

const INTERVAL_MS = 200;

/** Makes this process end with the engine, and end in a way that runs its `exit` handlers. */
export function endWithEngine(): void {
  const port = /^127\.0\.0\.1:(\d+)$/.exec(process.argv.at(-1) ?? "")?.[1];
  if (!port || !process.argv[1]?.includes("dynamic-provider")) return;
  const knock = (): void => {
    const socket = connect(Number(port), "127.0.0.1", () => socket.destroy());
    socket.on("error", (error: NodeJS.ErrnoException) => error.code === "ECONNREFUSED" && process.exit(1));
  };
  setInterval(knock, INTERVAL_MS).unref();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(0));
}
