// The commands of the k3s binary, but for the server and the agent that systemd runs.
import { posix } from "node:path";
import satisfies from "semver/functions/satisfies";
import { unzipped, zipped } from "../commands/text";
import type { Call } from "../shell/command";
import { fromBytes, NotModelled, Options } from "../shell/command";
import type { Flags } from "./config";
import { readFlags } from "./config";
import { Datastore } from "./datastore";
import { datastoreOnDisk, DEFAULT_DATA_DIRECTORY, passwordOf, randomHex, unpack, walOf, writeToken } from "./disk";
import { kubectl } from "./kubectl";
import { Exit, logLine } from "./log";
import type { K3sProcess } from "./process";
import { WRONG_TOKEN } from "./server";

const unixTime = (): number => Math.floor(Date.now() / 1000);

function dataDirOf(flags: Flags, options?: Options): string {
  return options?.get("data-dir") ?? flags.one("data-dir") ?? DEFAULT_DATA_DIRECTORY;
}

/** The running server that a command asks, once it has accepted the token. */
function askServer(
  { host }: Call,
  url: string | undefined,
  token: string | undefined,
): K3sProcess & { datastore: Datastore } {
  if (token === undefined) throw new Exit("Error: open server/token: no such file or directory");
  const server = host.network.serverAt(url ?? "https://127.0.0.1:6443", host);
  if (!server) throw new Exit("Error: failed to get CA certs: connection refused");
  if (server.token !== passwordOf(fromBytes(token))) throw new Exit("Error: not authorized");
  if (!server.isServing) throw new Exit("Error: apiserver not ready");
  return server as K3sProcess & { datastore: Datastore };
}

function bucketOf({ host }: Call, flags: Flags): Map<string, string> | undefined {
  return flags.isOn("etcd-s3") ? host.network.buckets.get(flags.one("etcd-s3-bucket") ?? "") : undefined;
}

const keyOf = (name: string, flags: Flags): string => posix.join(flags.one("etcd-s3-folder") ?? "", name);

function saveSnapshot(call: Call, flags: Flags): void {
  const { files } = call.host;
  const options = new Options("k3s etcd-snapshot save", call.args, "name= data-dir= etcd-server= log=");
  const dataDir = dataDirOf(flags, options);
  const { datastore, nodeName } = askServer(
    call,
    options.get("etcd-server"),
    files.readIfThere(`${dataDir}/server/token`),
  );
  if (datastore.kind !== "etcd") throw new Exit("Error: etcd datastore disabled");
  files.makeDirectories(`${dataDir}/server/db/snapshots`, 0o700);
  const folder = flags.one("etcd-snapshot-dir") ?? `${dataDir}/server/db/snapshots`;
  if (!files.stat(folder))
    throw new Exit(`Error: failed to get etcd-snapshot-dir: stat ${folder}: no such file or directory`);
  const name = `${options.get("name") ?? "on-demand"}-${nodeName}-${unixTime()}${flags.isOn("etcd-snapshot-compress") ? ".zip" : ""}`;
  const bytes = name.endsWith(".zip") ? zipped(datastore.save()) : datastore.save();
  files.put(`${folder}/${name}`, bytes, 0o600);
  call.host.network.record(nodeName, "saved a snapshot");
  call.err(`${logLine("info", `Snapshot ${name} saved.`)}\n`);
  const bucket = bucketOf(call, flags);
  bucket?.set(keyOf(name, flags), bytes);
  if (bucket) call.err(`${logLine("info", `Snapshot ${name} saved.`)}\n`);
}

function rotateToken(call: Call, flags: Flags): void {
  const options = new Options("k3s token rotate", call.args, "data-dir= server= token= new-token=");
  const stored = call.host.files.readIfThere(`${dataDirOf(flags, options)}/server/token`);
  const server = askServer(call, options.get("server"), options.get("token") ?? (call.env.K3S_TOKEN || stored));
  server.datastore.token = passwordOf(fromBytes(options.get("new-token") ?? randomHex(32)));
  writeToken(server.host, server.dataDir, server.datastore);
  call.host.network.record(server.nodeName, "rotated the token");
  call.out("Token rotated, restart k3s nodes with new token\n");
}

function rotateCertificates({ args, host: { files } }: Call, flags: Flags): void {
  const dataDir = dataDirOf(flags, new Options("k3s certificate rotate", args, "data-dir="));
  const backup = `${dataDir}/${files.stat(`${dataDir}/server`) ? "server" : "agent"}/tls-${unixTime()}`;
  files.makeDirectories(backup, 0o700);
  for (const leaf of ["server/tls/client-admin.crt", "agent/client-kubelet.crt"])
    if (files.stat(`${dataDir}/${leaf}`)) files.rename(`${dataDir}/${leaf}`, `${backup}/${posix.basename(leaf)}`);
}

/** Gives the path that it was downloaded to. */
function download(call: Call, flags: Flags, name: string, folder: string): string {
  const bucket = bucketOf(call, flags);
  if (!bucket)
    throw new Exit(`Error: failed to initialize S3 client: bucket ${flags.one("etcd-s3-bucket")} does not exist`);
  if (flags.one("etcd-snapshot-dir") && !call.host.files.stat(folder))
    throw new Exit(`Error: failed to get the snapshot dir: stat ${folder}: no such file or directory`);
  const bytes = bucket.get(keyOf(name, flags));
  if (bytes === undefined)
    throw new Exit("Error: failed to download snapshot from S3: The specified key does not exist.");
  call.host.files.put(`${folder}/${name}`, bytes, 0o600);
  return `${folder}/${name}`;
}

function readSnapshot(call: Call, flags: Flags, given: string, version: string): string {
  const { files } = call.host;
  const workingDirectory = `${dataDirOf(flags)}/server`;
  const folder = flags.one("etcd-snapshot-dir") ?? `${workingDirectory}/db/snapshots`;
  const path = flags.isOn("etcd-s3") ? download(call, flags, given, folder) : given;
  const bytes = files.readIfThere(posix.resolve(workingDirectory, path));
  if (bytes === undefined) throw new Exit(`Error: etcd: snapshot path does not exist: ${path}`);
  if (!path.endsWith(".zip")) return bytes;
  // These put the snapshot directory in front of any path.
  const doubled = posix.join(folder, path);
  if (satisfies(version, ">=1.35.3 <1.37.1") && !files.stat(doubled))
    throw new Exit(`Error: open ${doubled}: no such file or directory`);
  return unzipped(bytes) ?? "";
}

/** The data that a reset starts from: a snapshot's, or the server's own. */
function dataToReset(call: Call, flags: Flags, version: string): Datastore {
  const { host } = call;
  const dataDir = dataDirOf(flags);
  const snapshot = flags.one("cluster-reset-restore-path");
  if (!snapshot) {
    if (host.files.stat(`${dataDir}/server/db/reset-flag`))
      throw new Exit("Error: Managed etcd cluster membership was previously reset");
    const own = datastoreOnDisk(host, dataDir, host.network);
    if (own?.kind !== "etcd") throw new NotModelled("a reset of a server that has no etcd data");
    return own;
  }
  const saved = Datastore.load(readSnapshot(call, flags, snapshot, version));
  if (saved?.kind !== "etcd") throw new Exit("Error: snapshot missing hash but --skip-hash-check=false");
  return saved;
}

function resetCluster(call: Call, _flags: Flags, version: string): never {
  const { host, args } = call;
  const { files, network } = host;
  const known = "cluster-reset cluster-reset-restore-path= etcd-s3 etcd-snapshot-dir= log= token= server=";
  const options = new Options("k3s server", args, known);
  if (!options.has("cluster-reset") || args.some((word) => !word.startsWith("--")))
    throw new NotModelled(`k3s server ${args.join(" ")}`);
  const flags = readFlags(host, args);
  const dataDir = dataDirOf(flags);
  const token = flags.one("token") ?? files.readIfThere(`${dataDir}/server/token`);
  if (flags.one("server")) throw new Exit("Error: cannot perform cluster-reset while server URL is set");
  if (!token)
    throw new Exit(`Error: ${dataDir}/server/token does not exist, please pass --token to complete the restoration`);
  const datastore = dataToReset(call, flags, version).asNewEtcd();
  if (network.processOn(host)) throw new Exit("Error: listen tcp :6443: bind: address already in use");
  if (datastore.token !== passwordOf(token)) throw new Exit(WRONG_TOKEN);

  const etcd = `${dataDir}/server/db/etcd`;
  const nodeName = (flags.one("node-name") ?? host.hostname).toLowerCase();
  const name = `${nodeName}-${randomHex(8)}`;
  if (files.stat(etcd)) files.rename(etcd, `${etcd}-old-${unixTime()}`);
  datastore.members = [{ name, nodeName, address: flags.list("node-ip")[0] ?? host.address, isLearner: false }];
  network.datastores.set(datastore.key, datastore);
  files.put(`${etcd}/name`, name, 0o600);
  files.put(walOf(dataDir), datastore.key, 0o600);
  files.put(`${dataDir}/server/db/reset-flag`, "", 0o600);
  writeToken(host, dataDir, datastore);
  network.record(nodeName, "reset etcd");
  throw new Exit("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now.", "error");
}

const SUBCOMMANDS: Record<string, (call: Call, flags: Flags, version: string) => number | void> = {
  kubectl,
  server: resetCluster,
  "etcd-snapshot save": saveSnapshot,
  "token rotate": rotateToken,
  "certificate rotate": rotateCertificates,
};

export function k3sCommand(call: Call, version: string): number | void {
  const { args, host } = call;
  if (args.join() === "--version") return call.out(`k3s version ${version} (00000000)\ngo version go1.24.0\n`);
  const words = Object.hasOwn(SUBCOMMANDS, args[0] ?? "") ? 1 : 2;
  const run = SUBCOMMANDS[args.slice(0, words).join(" ")];
  if (!run) throw new NotModelled(`k3s ${args.join(" ")}`);
  let { err } = call;
  try {
    const flags = readFlags(host);
    unpack(host, dataDirOf(flags), version);
    if (flags.isOn("debug")) err(`${logLine("debug", `Running ${args[0]} [${args.join(" ")}]`)}\n`);
    const logFile = ["server", "etcd-snapshot"].includes(args[0] ?? "") && readFlags(host, args).one("log");
    if (logFile) err = host.files.openForWriting(logFile, 0o600, true);
    return run({ ...call, err, args: args.slice(words) }, flags, version);
  } catch (error) {
    if (!(error instanceof Exit)) throw error;
    err(`${logLine(error.level, error.message)}\n`);
    return error.level === "fatal" ? 1 : 0;
  }
}
