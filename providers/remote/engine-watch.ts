// Pulumi's provider host does not notice when the engine is killed. It would go on changing machines with nobody to
// record it, and hold its connections for ever.
import { connect } from "node:net";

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
