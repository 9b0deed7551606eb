// What a run would have to itself as a process: its environment and its output.
import { RunError } from "@pulumi/pulumi";
import { createRequire } from "node:module";
import { format } from "node:util";
import { Struct, unpackedStruct } from "./structs";

const sdk = createRequire(__filename);

/** Changes properties of an object, and gives the function that puts them back. */
function override(object: object, values: object) {
  const before = Object.keys(values).map((key) => [key, object[key]]);
  Object.assign(object, values);
  return () => {
    for (const [key, value] of before) {
      if (value === undefined) delete object[key];
      else object[key] = value;
    }
  };
}

/** A program fails by a `RunError` that nothing handles. Gives the function that stops listening for one. */
export function onRunError(handle: (error: Error) => void) {
  const others = process.listeners("unhandledRejection");
  process.removeAllListeners("unhandledRejection").on("unhandledRejection", (reason, promise) => {
    if (RunError.isInstance(reason)) handle(reason);
    else for (const listener of others) listener(reason, promise);
  });
  return () => {
    process.removeAllListeners("unhandledRejection");
    for (const listener of others) process.on("unhandledRejection", listener);
  };
}

/** Gives what `work` printed. */
export async function asOwnProcess(env: Record<string, string>, work: () => Promise<void>) {
  const lines: string[] = [];
  const restorers = [
    override(process.env, env),
    override(console, { log: (...parts) => lines.push(format(...parts)) }),
    // The SDK takes a call stack for each promise and each resource, which would be much of a run's time.
    override(sdk("@pulumi/pulumi/runtime/debuggable"), { debuggablePromise: (promise) => promise }),
    override(sdk("@pulumi/pulumi/runtime/stackTrace"), { getStackTrace: () => [] }),
    override(Struct, { fromJavaScript: unpackedStruct }),
  ];
  try {
    await work();
  } finally {
    for (const restore of restorers) restore();
  }
  return lines.join("\n");
}
