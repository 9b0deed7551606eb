import { basename, posix } from "node:path";
import { withHeartbeat } from "../../providers/common/report";
import { copySqlite, saveEtcdSnapshot, storedToken } from "../../providers/host/k3s/datastore";
import { dataDirOf } from "../../providers/host/k3s/settings";
import { installedVersion } from "../../providers/host/k3s/state";
import type { Machine } from "../../providers/ssh/machine";
import { connectIfThere, disconnectAll } from "../../providers/ssh/pool";
import { sh } from "../../providers/ssh/shell";
import type { StackChoice, StackNode } from "../stack-nodes";
import { deployedNodes, readyServer, stackCommand } from "../stack-nodes";
import { askPassphrase, writeArchive } from "./archive";

interface Options extends StackChoice {
  existing?: string;
}

interface Located {
  machine: Machine;
  server: StackNode;
  path: string;
}

const CHUNK_MEBIBYTES = 8;

async function* download(machine: Machine, path: string): AsyncGenerator<Buffer> {
  const size = Number(await machine.run("looking at the snapshot", sh`stat -L -c %s ${path}`));
  let received = 0;
  for (let index = 0; received < size; index++) {
    const read = sh`dd if=${path} bs=${CHUNK_MEBIBYTES}M skip=${index} count=1 iflag=fullblock status=none | base64`;
    const chunk = Buffer.from(await machine.run("downloading the snapshot", read, 600), "base64");
    if (chunk.length === 0) throw new Error(`${machine.name}: ${path} ended after ${received} of ${size} bytes.`);
    received += chunk.length;
    yield chunk;
  }
}

function snapshotPath(server: StackNode, name: string): string {
  return posix.resolve(String(server.config["etcd-snapshot-dir"] ?? `${dataDirOf(server)}/server/db/snapshots`), name);
}

async function takeNew(servers: StackNode[]): Promise<Located> {
  const ready = await readyServer(servers);
  if (!ready)
    throw new Error("No server's API is ready. To download a snapshot that a server has already, use --existing.");
  const {
    server,
    api: { machine },
  } = ready;
  const { "https-listen-port": port = 6443, "etcd-s3": uploads } = server.config;
  const where = { dataDir: dataDirOf(server), apiPort: Number(port), uploads: Boolean(uploads) };
  const name =
    server.datastore === "etcd"
      ? await saveEtcdSnapshot(machine, where, "on-demand")
      : await copySqlite(machine, where.dataDir, "on-demand");
  return { machine, server, path: snapshotPath(server, name) };
}

async function findExisting(servers: StackNode[], name: string): Promise<Located> {
  for (const server of servers) {
    const [machine, path] = [await connectIfThere(server.node), snapshotPath(server, name)];
    if (machine && (await machine.attempt("looking for the snapshot", sh`[ -f ${path} ]`)).status === 0)
      return { machine, server, path };
  }
  throw new Error(`No server that answers has a snapshot named ${name}.`);
}

async function snapshot(file: string | undefined, options: Options): Promise<void> {
  const servers = (await deployedNodes(options)).filter(({ role, node }) => role === "server" && !node.paused);
  const datastore = servers[0]?.datastore;
  if (!datastore) throw new Error("This stack has no server deployed.");
  if (datastore === "external")
    throw new Error("Back up an external datastore with its own tools, and keep the token.");
  const passphrase = await askPassphrase({ twice: true });

  const { machine, server, path } = await (options.existing
    ? findExisting(servers, options.existing)
    : takeNew(servers));
  const token = await storedToken(machine, dataDirOf(server));
  if (!token) throw new Error(`${machine.name} has no token file, and a snapshot is of no use without the token.`);
  const destination = file ?? `${basename(path)}.age`;
  const about = {
    format: 1,
    datastore,
    token,
    snapshot: basename(path),
    version: options.existing ? undefined : await installedVersion(machine),
  } as const;
  await withHeartbeat(
    machine.name,
    () => "downloading",
    writeArchive(destination, passphrase, about, download(machine, path)),
  );
  console.log(`Saved ${path} of ${machine.name}, with the token, to ${destination}`);
}

export const snapshotCommand = stackCommand("snapshot")
  .description("take a snapshot of the datastore and download it, encrypted, with the token")
  .argument("[file]", "where to write it; by default it is named after the snapshot")
  .option("--existing <name>", "download a snapshot that a server has already, such as a scheduled one")
  .action((file: string | undefined, options: Options) => snapshot(file, options).finally(disconnectAll));
