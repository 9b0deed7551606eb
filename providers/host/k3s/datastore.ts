// A server's datastore and token, on its machine.
import { passwordOf } from "../../../config/k3s-conventions";
import { Failure, indent, note, registerSecret, withHeartbeat } from "../../common/report";
import type { Machine } from "../../ssh/machine";
import { lines, sh } from "../../ssh/shell";
import { servicesOf } from "../os/services";
import { k3s, serviceOf } from "./paths";
import { relevantLines } from "./journal";

/** With `log` in its config file, k3s would send a command's output to that file. */
const OUTPUT_HERE = "--log=";

/** The password that a server last stored; nothing when it has none. */
export async function storedToken(machine: Machine, dataDir: string): Promise<string | undefined> {
  const stdout = await machine.ask("reading the token", sh`cat ${dataDir}/server/token`);
  const token = passwordOf(stdout.replace(/\n$/, ""));
  registerSecret(token);
  return token || undefined;
}

/** Has a running server save an etcd snapshot, and gives the file's name. */
export async function saveEtcdSnapshot(
  machine: Machine,
  peers: { dataDir: string; apiPort: number; uploads?: boolean },
  name: string,
): Promise<string> {
  const step = "taking an etcd snapshot";
  const port = peers.apiPort === 6443 ? [] : [`--etcd-server=https://127.0.0.1:${peers.apiPort}`];
  const save = sh`${k3s(machine)} etcd-snapshot save --name ${name} --data-dir ${peers.dataDir} ${port} ${OUTPUT_HERE} 2>&1`;
  const { stdout } = await withHeartbeat(machine.name, () => step, machine.attempt(step, save, 600));
  // It can fail and still exit with 0.
  const [file, upload] = [...stdout.matchAll(/Snapshot (\S+) saved/g)].map(([, saved]) => saved);
  if (!file) throw new Failure(`${machine.name}: ${step} failed:\n${indent(stdout.trim())}`);
  // It reports the copy in S3 as a second snapshot, and a failed upload not at all.
  if (peers.uploads && !upload) note(machine.name, `${file} was not uploaded to S3. The server's log says why.`);
  return file;
}

/** Copies SQLite's files while k3s is frozen, which leaves them as a crash would: consistent. Gives the copy's name. */
export async function copySqlite(machine: Machine, dataDir: string, name: string): Promise<string> {
  const copy = `${name}-${machine.name}-${Math.round(Date.now() / 1000)}.tar`;
  // With `log` set, the main process only collects the output of its child, which is the server.
  const script = sh`cd ${dataDir}/server/db; umask 077; mkdir -p snapshots
pid=$(${servicesOf(machine.facts).mainProcess(serviceOf("server"))})
if [ "$pid" != 0 ]; then
  children=$(grep -lsx "PPid:.$pid" /proc/[0-9]*/status | cut -d/ -f3)
  trap 'kill -CONT "$pid" $children || :' EXIT
  kill -STOP "$pid"
  for child in $children; do kill -STOP "$child" || [ ! -d /proc/"$child" ]; done
fi
tar -cf snapshots/${copy} state.db*`;
  await machine.run("copying the SQLite database", script, 600);
  return copy;
}

/** For a server that cannot take a snapshot because k3s does not start. Gives the copy's name. */
export async function copyStoppedDatastore(
  machine: Machine,
  dataDir: string,
  type: "etcd" | "sqlite",
  name: string,
): Promise<string> {
  // It may be failing and starting again, and would write meanwhile.
  await machine.run("stopping k3s", servicesOf(machine.facts).stop(serviceOf("server")), 300);
  if (type === "sqlite") return copySqlite(machine, dataDir, name);
  // Not among the snapshots, where k3s would list it as one.
  const copy = `${dataDir}/server/${name}-${Math.round(Date.now() / 1000)}-etcd.tar`;
  await machine.run("copying etcd's files", sh`cd ${dataDir}/server/db; umask 077; tar -cf ${copy} etcd`, 600);
  return copy;
}

/** Makes a stopped server etcd's only member, at its configured address. `flags` can name a snapshot to start from. */
export async function resetEtcd(machine: Machine, dataDir: string, step: string, flags: string[] = []): Promise<void> {
  // An earlier reset leaves this file until the next start, and k3s refuses another while it is there.
  const reset = lines(
    sh`rm -f ${dataDir}/server/db/reset-flag`,
    sh`timeout 1800 ${k3s(machine)} server --cluster-reset ${flags} ${OUTPUT_HERE} 2>&1`,
  );
  const { stdout } = await withHeartbeat(machine.name, () => step, machine.attempt(step, reset, 1900));
  // It reports success as an error, and its exit status says little.
  if (stdout.includes("membership has been reset")) return;
  throw new Failure(`${machine.name}: ${step} failed:\n${indent(relevantLines(stdout).join("\n"))}`);
}
