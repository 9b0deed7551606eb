import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline/promises";
import { minorOf } from "../../config/version";
import { sha256 } from "../../providers/common/fingerprint";
import type { RestoreRequest } from "../../providers/procedures/restore-request";
import { RESTORE_VARIABLE, routeTo } from "../../providers/procedures/restore-request";
import { pulumi } from "../pulumi";
import type { StackChoice } from "../stack-nodes";
import { deployedNodes, plannedNodes, stackCommand } from "../stack-nodes";
import { askPassphrase, readArchive } from "./archive";

interface Options extends StackChoice {
  yes?: boolean;
}

async function confirm(): Promise<void> {
  if (!process.stdin.isTTY) throw new Error("Nothing was changed. Without a terminal, agree with --yes.");
  const terminal = createInterface(process.stdin, process.stderr);
  const answer = await terminal.question('Type "restore" to go on: ').finally(() => terminal.close());
  if (answer.trim() !== "restore") throw new Error("Nothing was changed.");
}

/** A private folder that goes with the process, also on Ctrl-C. */
function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "k3s-pulumi-restore-"));
  process.on("exit", () => rmSync(folder, { recursive: true })).once("SIGINT", () => process.exit(130));
  return folder;
}

async function restore(file: string, options: Options): Promise<void> {
  const path = join(scratchFolder(), "snapshot");
  const archive = await readArchive(file, await askPassphrase({ twice: false }), path);
  const env = (servers: string[]): Record<string, string> => {
    const request: RestoreRequest = {
      path,
      name: archive.snapshot,
      sha256: archive.sha256,
      datastore: archive.datastore,
      tokenHash: sha256(archive.token),
      servers,
    };
    return { [RESTORE_VARIABLE]: JSON.stringify(request) };
  };

  const servers = (await plannedNodes(options, env([]))).filter(({ role }) => role === "server");
  const misfit = servers.find(({ version }) => archive.version && minorOf(version) !== minorOf(archive.version));
  if (misfit)
    throw new Error(`The snapshot is from k3s ${archive.version}. Set k3s:version to that, and upgrade afterwards.`);
  const paused = servers.find(({ node }) => node.paused);
  if (paused)
    throw new Error(`${paused.node.name} is paused, and would keep the old data. Bring it back, or remove it.`);
  const token = servers[0]?.token ?? (await deployedNodes(options))[0]?.token;

  console.error(`This replaces the cluster's state with the snapshot ${archive.snapshot}, on:`);
  for (const { node } of servers) console.error(`  ${node.name} (${node.ssh.host})`);
  console.error(
    "Their present data is set aside, and k3s restarts on every node. Other edits of the stack file are applied too.",
  );
  if (token !== archive.token) console.error("k3s:token is set to the snapshot's, as a secret.");
  if (!options.yes) await confirm();

  const { stack } = options;
  if (token !== archive.token)
    await pulumi(["config", "set", "--secret", "k3s:token"], { stack, input: archive.token });
  await pulumi(["up", "--yes", "--skip-preview"], {
    stack,
    env: env(servers.map(({ node }) => routeTo(node))),
    shown: true,
  });
  console.error("Restored. `pulumi up --refresh` brings back addons that are newer than the snapshot.");
}

export const restoreCommand = stackCommand("restore")
  .description("bring the cluster back from a snapshot, onto the same or blank machines")
  .argument("<file>", "a file from `k3s-pulumi snapshot`")
  .option("-y, --yes", "do not ask for confirmation")
  .action(restore);
