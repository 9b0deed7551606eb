import { once } from "node:events";
import { createServer } from "node:net";
import { stringify } from "yaml";
import * as z from "zod";
import { httpsUrl } from "../../config/addresses";
import { messageOf } from "../../providers/common/report";
import type { Credentials } from "../../providers/host/k3s/certificates";
import { credentials } from "../../providers/host/k3s/certificates";
import { kubeconfigOf, ownApiAddress, tunnelPortOf } from "../../providers/kubernetes/kubeconfig";
import type { Tunnel } from "../../providers/ssh/tunnel";
import { probeTunnel, serveTunnel } from "../../providers/ssh/tunnel";
import type { StackChoice } from "../stack-nodes";
import { stackCommand } from "../stack-nodes";
import type { Fleet } from "./fleet";
import { choose, deployedFleet, requireOverview } from "./fleet";
import { mergeInto, usualKubeconfig } from "./merge-kubeconfig";
import { wholeNumber } from "./terminal";

interface Options extends StackChoice {
  merge?: true | string;
  context?: string;
  force?: boolean;
  tunnel?: boolean;
  port?: number;
}

async function requireFreePort(port: number): Promise<void> {
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening").catch((error: Error) => {
    throw new Error(`Cannot listen on 127.0.0.1:${port} (${error.message}). Choose another with --port.`);
  });
  await once(server.close(), "close");
}

/** Through the first server that can forward to its API. */
async function findTunnel(fleet: Fleet, localPort: number, { certificate, key }: Credentials): Promise<Tunnel> {
  const failures: string[] = [];
  for (const { node } of choose(fleet, ["server"]).active) {
    const bound = fleet.installs().find((install) => install.node.name === node.name)?.config["bind-address"];
    const api = ownApiAddress(bound, requireOverview(fleet).peers.apiPort);
    const tunnel = { through: node, localPort, api, certificate, key };
    try {
      await probeTunnel(tunnel);
      return tunnel;
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new Error(["No server leads to the API.", ...failures].join("\n"));
}

async function kubeconfig(options: Options): Promise<void> {
  if (options.port && !options.tunnel) throw new Error("--port is the port of --tunnel.");
  if (options.force && !options.merge) throw new Error("--force is for --merge.");
  const fleet = await deployedFleet(options);
  const admin = z.object({ credentials }).safeParse(fleet.resource("Credentials")?.outputs).data?.credentials;
  if (!admin) throw new Error("The cluster has no kubeconfig yet. Run `pulumi up` first.");
  const { context, apiEndpoint, peers } = requireOverview(fleet);

  const port = options.port ?? tunnelPortOf(peers.cluster);
  if (options.tunnel) await requireFreePort(port);
  const tunnel = options.tunnel ? await findTunnel(fleet, port, admin) : undefined;

  const name = options.context ?? context;
  const ours = kubeconfigOf(name, tunnel ? httpsUrl("127.0.0.1", port) : apiEndpoint, admin);
  if (options.merge) {
    const file = options.merge === true ? usualKubeconfig() : options.merge;
    mergeInto(file, ours, { replace: options.force });
    console.error(`${file} has the context ${name}. To switch to it: kubectl config use-context ${name}`);
  } else process.stdout.write(stringify(ours));
  if (!tunnel) return;
  await new Promise<void>((listening) => serveTunnel(tunnel, process.pid, listening));
  // By an exit, so that the files of a login that is under way are removed.
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(0));
  console.error(`127.0.0.1:${port} leads to the API through ${tunnel.through.name}, until Ctrl-C.`);
}

export const kubeconfigCommand = stackCommand("kubeconfig")
  .description("print the administrator's kubeconfig, or merge it into yours")
  .option("--merge [file]", "add it to this file; by default to $KUBECONFIG or ~/.kube/config")
  .option("--context <name>", "the name of its context, cluster and user; by default the stack's")
  .option("--force", "let --merge replace another cluster's entries of that name")
  .option("--tunnel", "point it at a local port, and forward that through a server's SSH until Ctrl-C")
  .option("--port <number>", "the local port of --tunnel; by default always the same one", wholeNumber(1, 65_535))
  .action(kubeconfig);
