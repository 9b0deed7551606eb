// Making a stopped server's datastore from a snapshot.
import type { Machine } from "../../ssh/machine";
import { sh } from "../../ssh/shell";
import { resetEtcd } from "./datastore";

const STEP = "restoring the snapshot";

export const isCompressed = (name: string): boolean => name.endsWith(".zip");

/** No path to a compressed snapshot suits every release of k3s. gzip reads a zip archive that holds one file. */
export async function unzipSnapshot(machine: Machine, zipped: string): Promise<string> {
  const plain = `${zipped}.unzipped`;
  await machine.run("decompressing the snapshot", sh`umask 077; gzip -dc <${zipped} >${plain}`, 600);
  return plain;
}

export async function loadSqlite(machine: Machine, dataDir: string, archive: string): Promise<void> {
  const db = `${dataDir}/server/db`;
  await machine.run("restoring the database", sh`umask 077; mkdir -p ${db}; tar -xf ${archive} -C ${db}`, 600);
}

/** `path` is absolute, and not that of a compressed snapshot. With S3 switched on, k3s would take it for an object's name. */
export function loadEtcd(machine: Machine, dataDir: string, path: string): Promise<void> {
  return resetEtcd(machine, dataDir, STEP, [`--cluster-reset-restore-path=${path}`, "--etcd-s3=false"]);
}

/** k3s downloads it, with the S3 settings of its config file, so the bucket need only be reachable from the server. */
export async function loadEtcdFromS3(machine: Machine, dataDir: string, name: string): Promise<void> {
  // A blank server may lack the directory that the stack file names for snapshots.
  const folder = `${dataDir}/server/db/snapshots`;
  await machine.run("making the snapshot directory", sh`umask 077; mkdir -p ${folder}`);
  try {
    await resetEtcd(machine, dataDir, STEP, [`--cluster-reset-restore-path=${name}`, `--etcd-snapshot-dir=${folder}`]);
  } catch (error) {
    // Some releases download a compressed snapshot, and then look for it with the directory put in front twice.
    const downloaded = `${folder}/${name}`;
    if (!isCompressed(name) || !(await machine.holds("looking for the download", sh`[ -f ${downloaded} ]`)))
      throw error;
    const plain = await unzipSnapshot(machine, downloaded);
    await loadEtcd(machine, dataDir, plain);
    await machine.run("tidying", sh`rm ${plain}`);
  }
}
