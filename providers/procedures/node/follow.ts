// Pointing a node at a server whose address has changed.
import { progress } from "../../common/report";
import { serviceOf } from "../../host/k3s/paths";
import { joinMemo } from "../../host/k3s/state";
import { servicesOf } from "../../host/os/services";
import { askOwnNode } from "../../kubernetes/api";
import { ledgerOf } from "../../ledger/ledger";
import { writeJoin } from "../join-file";
import type { Peers } from "../peers";
import type { Installation } from "./installation";

/** The server that a node must be pointed at, if it is a particular one. */
export function serverToFollow({ joinUrl, movedTo }: Peers): string | undefined {
  return joinUrl ?? movedTo;
}

/**
 * An agent that is in touch learns the servers' addresses by itself. One that is cut off can be neither told nor
 * drained, so it is stopped, and then started like any node that is down. Its pods keep running.
 */
export async function followServer(installation: Installation, peers: Peers): Promise<void> {
  const { machine, inputs, claim, dataDir } = installation;
  const [url, join] = [serverToFollow(peers), joinMemo.read(await ledgerOf(machine))];
  if (!url || !join || !("server" in join) || join.server === url) return;
  // In a `Cluster`, Membership chooses whom the servers join by.
  if (inputs.role === "server" && !peers.alone) return;
  progress(machine.name, `pointing it at ${url}`);
  if (inputs.role === "agent" && !(await askOwnNode(machine, claim.nodeName, dataDir)))
    await machine.run("stopping k3s", servicesOf(machine.facts).stop(serviceOf("agent")), 300);
  await writeJoin(machine, inputs.node, { server: url });
}
