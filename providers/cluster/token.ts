import { passwordOf } from "../../config/k3s-conventions";
import { BINARY } from "../k3s/layout";
import { sh } from "../remote/shell";
import { conceal, progress } from "../report";
import type { Api } from "./api";
import { findApi, reachServer } from "./api";
import type { Peers } from "./peers";
import type { Machine } from "../remote/machine";

/** The password that a server last stored; nothing when it has none. */
export async function storedToken(machine: Machine, dataDir: string): Promise<string | undefined> {
  const { stdout } = await machine.attempt("reading the token", sh`cat ${dataDir}/server/token`);
  const token = passwordOf(stdout.replace(/\n$/, ""));
  conceal(token);
  return token || undefined;
}

/** Has the datastore encrypted anew. Nodes take the new token when they restart, which their own resources see to. */
export async function rotateToken(peers: Peers, token: string): Promise<void> {
  conceal(token);
  const tokenOf = async (api: Api | undefined): Promise<string | undefined> =>
    api && storedToken(api.machine, peers.dataDir);
  // An interrupted run may have rotated it, which only the server that did so shows.
  if ((await Promise.all(peers.servers.map((server) => reachServer(server).then(tokenOf)))).includes(token)) return;
  const api = await findApi(peers);
  progress(api.machine.name, "rotating the token");
  const server = `https://127.0.0.1:${peers.apiPort}`;
  const rotate = sh`K3S_TOKEN=${(await tokenOf(api)) ?? ""} ${BINARY} token rotate --data-dir ${peers.dataDir} --server ${server} ${`--new-token=${token}`}`;
  await api.machine.run("rotating the token", rotate);
}
