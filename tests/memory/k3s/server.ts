// A server's life: resume, join or found a datastore, wait for its quorum, and serve.
import { NotModelled } from "../shell/command";
import { authorityOf, ensureLeaf, kubeconfig } from "./certificates";
import { clusterSettings } from "./config";
import { control } from "./controllers";
import { Datastore, minorOf } from "./datastore";
import {
  ADMIN_KUBECONFIG,
  datastoreOnDisk,
  passwordOf,
  randomHex,
  remember,
  stateDbOf,
  walOf,
  writeToken,
} from "./disk";
import { register, renewLease } from "./kubelet";
import { Exit } from "./log";
import type { K3sProcess, Life } from "./process";
import { ROUND_MS } from "./process";

const PREPARING = "Error: preparing server: failed to bootstrap cluster data";
export const WRONG_TOKEN = `${PREPARING}: bootstrap data already found and encrypted with different token`;
const GIVE_UP_MS = 15 * 60_000;
const PROMOTION_MS = 20;

/** The first k3s minors with etcd 3.6 and 3.7. */
const etcdGeneration = (minor: number): number => [34, 37].filter((first) => minor >= first).length;

const etcdDirOf = ({ dataDir }: K3sProcess): string => `${dataDir}/server/db/etcd`;

function memberName(server: K3sProcess): string {
  return remember(server.host, `${etcdDirOf(server)}/name`, `${server.nodeName}-${randomHex(8)}`);
}

function enrol(server: K3sProcess, datastore: Datastore, isLearner: boolean): Datastore {
  datastore.members.push({ name: memberName(server), nodeName: server.nodeName, address: server.address, isLearner });
  server.host.files.put(walOf(server.dataDir), datastore.key, 0o600);
  return datastore;
}

function setAsideAfterRemoval(server: K3sProcess): void {
  const { files } = server.host;
  if (!files.stat(`${etcdDirOf(server)}/tombstone`)) return;
  if (!server.flags.one("server"))
    throw new Exit(`${PREPARING}: tombstone file has been detected but --server is empty`);
  server.log("info", "tombstone file has been detected, removing ${datadir}/server/db to rejoin the cluster");
  files.rename(etcdDirOf(server), `${etcdDirOf(server)}-backup-${Math.floor(Date.now() / 1000)}`);
}

function* join(server: K3sProcess, url: string): Life<Datastore> {
  const through = server.network.serverAt(url, server.host);
  const datastore = through?.datastore;
  if (!datastore) throw new Exit(`${PREPARING}: failed to validate token: failed to get CA certs: connection refused`);
  if (through.token !== server.token) throw new Exit(`${PREPARING}: ${url}/v1-k3s/server-bootstrap: not authorized`);
  if (!through.up) throw new Exit(`${PREPARING}: failed to validate server configuration: apiserver not ready`);
  const differing = Object.keys(server.settings).filter((name) => server.settings[name] !== through.settings[name]);
  for (const name of differing) server.log("warning", `critical configuration mismatched: ${name}`);
  if (differing.length > 0) throw new Exit(`${PREPARING}: critical configuration value mismatch between servers`);
  if (datastore.kind !== "etcd")
    throw new Exit(`${PREPARING}: ${url}/v1-k3s/server-bootstrap: etcd datastore disabled`);

  yield* server.retry("Waiting for other members to finish joining etcd cluster", () => {
    if (!server.network.hasQuorum(datastore)) return "failed to get etcd MemberList: context deadline exceeded";
    if (datastore.members.some(({ nodeName }) => nodeName === server.nodeName))
      throw new Exit("etcd cluster join failed: duplicate node name found, please use a unique name for this node");
    if (datastore.members.some(({ address }) => address === server.address))
      throw new Exit("etcd cluster join failed: etcdserver: Peer URLs already exists");
    if (datastore.members.some(({ isLearner }) => isLearner)) return "etcdserver: too many learner members in cluster";
    const isWhole = datastore.members.every((member) => server.network.isRunning(datastore, member));
    return isWhole ? undefined : "etcdserver: unhealthy cluster";
  });
  return enrol(server, datastore, true);
}

function* chooseDatastore(server: K3sProcess): Life<Datastore> {
  const { flags, host, dataDir, network } = server;
  setAsideAfterRemoval(server);
  const [url, hasToken] = [flags.one("server"), flags.one("token") !== undefined];
  const found = datastoreOnDisk(host, dataDir, network);
  if (found?.kind === "etcd") return found;
  if (url && hasToken) return yield* join(server, url);
  if (url && flags.isOn("cluster-init")) throw new Exit(`${PREPARING}: token is required to join a cluster`);
  if (!found && host.files.readIfThere(stateDbOf(dataDir))) throw new Exit("Error: file is not a database");
  if (found && found.token !== server.token) throw new Exit(WRONG_TOKEN);

  const sqlite = found ?? new Datastore("sqlite", server.token);
  if (!flags.isOn("cluster-init")) {
    host.files.put(stateDbOf(dataDir), () => sqlite.save(), 0o600);
    return sqlite;
  }
  if (found) host.files.rename(stateDbOf(dataDir), `${stateDbOf(dataDir)}.migrated`);
  return enrol(server, sqlite.asNewEtcd(), false);
}

function listen(server: K3sProcess, datastore: Datastore): void {
  const { host, dataDir, flags } = server;
  const { identity } = datastore;
  if (host.kernel.ports.has(server.port)) throw new Exit(`Error: listen tcp :${server.port}: address already in use`);
  host.kernel.ports.add(server.port);
  server.network.datastores.set(datastore.key, datastore);
  Object.assign(server, { datastore, identity });
  host.files.put(`${dataDir}/server/tls/server-ca.crt`, authorityOf(identity), 0o600);
  const admin = ensureLeaf(host, `${dataDir}/server/tls/client-admin.crt`, identity, "system:admin");
  const url = `https://${flags.one("bind-address") ?? "127.0.0.1"}:${server.port}`;
  const mode = Number.parseInt(flags.one("write-kubeconfig-mode") ?? "600", 8);
  host.files.put(ADMIN_KUBECONFIG, kubeconfig(url, identity, admin), mode);
}

function leaveIfRemoved(server: K3sProcess, datastore: Datastore): void {
  const name = datastore.kind === "etcd" && (server.member?.name ?? memberName(server));
  if (!name || datastore.members.some((member) => member.name === name)) return;
  server.host.files.put(`${etcdDirOf(server)}/tombstone`, "", 0o600);
  throw new Exit("This node has been removed from the cluster - please restart k3s to rejoin the cluster", "error");
}

function* awaitEtcd(server: K3sProcess, datastore: Datastore): Life {
  if (etcdGeneration(minorOf(server.version)) < etcdGeneration(datastore.commonMinor))
    throw new Exit("invalid downgrade; server version is lower than determined cluster version");
  const member = datastore.members.find(({ name }) => name === memberName(server));
  server.member = member;
  if (member?.isLearner) yield PROMOTION_MS;
  const deadline = Date.now() + GIVE_UP_MS;
  yield* server.retry("Failed to test etcd connection", () => {
    if (Date.now() > deadline) throw new Exit("failed to wait for API server to become ready", "error");
    if (!server.network.hasQuorum(datastore)) return "context deadline exceeded";
    leaveIfRemoved(server, datastore);
    return member?.address === server.address ? undefined : "this server is not a member of the etcd cluster";
  });
  if (!member?.isLearner) return;
  member.isLearner = false;
  server.network.record(server.nodeName, "joined etcd");
}

function noteRelease(server: K3sProcess, datastore: Datastore): void {
  datastore.newestMinor = Math.max(datastore.newestMinor, minorOf(server.version));
  const running = server.network.serversOf(datastore).map(({ version }) => minorOf(version));
  if (running.length >= datastore.members.length)
    datastore.commonMinor = Math.max(datastore.commonMinor, Math.min(...running));
}

export function* runServer(server: K3sProcess): Life {
  const { flags, host, dataDir } = server;
  for (const name of [
    "datastore-endpoint",
    "token-file",
    "agent-token",
    "disable-agent",
    "disable-etcd",
    "cluster-reset",
  ])
    if (flags.one(name)) throw new NotModelled(`k3s's flag ${name}`);
  server.token = passwordOf(flags.one("token") ?? host.files.readIfThere(`${dataDir}/server/token`) ?? randomHex(32));
  server.settings = clusterSettings(flags);
  for (const name of ["db", "tls", "cred", "manifests"]) host.files.makeDirectories(`${dataDir}/server/${name}`, 0o700);
  host.files.remove(`${dataDir}/server/db/reset-flag`);

  const datastore = yield* chooseDatastore(server);
  if (datastore.kind === "etcd" && !host.hasAddress(server.address))
    throw new Exit(`Error: listen tcp ${server.address}:2380: bind: cannot assign requested address`);
  listen(server, datastore);
  if (datastore.kind === "etcd") yield* awaitEtcd(server, datastore);
  if (datastore.token !== server.token) throw new Exit(WRONG_TOKEN);
  writeToken(host, dataDir, datastore);
  noteRelease(server, datastore);
  server.reportUp();

  // A server's own password is only checked for a warning.
  datastore.objects.passwords[server.nodeName] ??= server.nodePassword;
  register(server, datastore);
  for (;;) {
    yield ROUND_MS;
    serverRound(server);
  }
}

export function serverRound(server: K3sProcess): void {
  const { datastore } = server;
  if (!datastore || !server.isServing) return;
  leaveIfRemoved(server, datastore);
  renewLease(server, datastore);
  control(server.network, datastore);
}

/** On a copied disk, state.db is plain bytes. This has it follow the server's datastore again, if it did before. */
export function keepStateDbLive({ host, dataDir, datastore }: K3sProcess): void {
  if (datastore?.kind === "sqlite" && host.files.readIfThere(stateDbOf(dataDir)) === datastore.save())
    host.files.put(stateDbOf(dataDir), () => datastore.save());
}
