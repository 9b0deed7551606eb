// The test's end of ssh-tap.mjs: it sees a run's connections and round trips from outside the product.
import { once } from "node:events";
import { mkdir, rm, symlink } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** Something sent to a node after its last answer. The login is the first. */
export interface RoundTrip {
  host: string;
  /** The start of what is sent. */
  request: string;
  cutLink(): void;
}

export interface Tap {
  env: NodeJS.ProcessEnv;
  /** One host for each connection. */
  connections: string[];
  roundTrips: RoundTrip[];
  close(): void;
}

/** A round trip is held back until `before` has finished. */
export async function openTap(folder: string, before?: (trip: RoundTrip, count: number) => unknown): Promise<Tap> {
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder);
  await symlink(join(import.meta.dirname, "ssh-tap.mjs"), join(folder, "ssh"));
  const connections: string[] = [];
  const roundTrips: RoundTrip[] = [];

  const server = createServer((socket) => {
    createInterface({ input: socket })
      .on("error", () => undefined)
      .once("line", (line) => connections.push(JSON.parse(line).host))
      .on("line", async (line) => {
        const trip = { ...JSON.parse(line), cutLink: () => void socket.destroy() };
        const count = roundTrips.push(trip);
        await before?.(trip, count);
        if (socket.writable) socket.write("\n");
      });
  });
  await once(server.listen(join(folder, "socket")), "listening");

  const plugins = [folder, process.env.K3S_LAB_PLUGINS].filter(Boolean).join(":");
  const env = { SSH_TAP_FOLDER: folder, K3S_LAB_PLUGINS: plugins };
  return { env, connections, roundTrips, close: () => void server.close() };
}
