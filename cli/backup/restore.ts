import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline/promises";
import * as z from "zod";
import { passwordOf } from "../../config/k3s-conventions";
import { minorOf } from "../../config/version";
import { sha256 } from "../../providers/common/fingerprint";
import { storedToken } from "../../providers/host/k3s/datastore";
import { dataDirOf } from "../../providers/host/k3s/settings";
import type { RestoreRequest } from "../../providers/procedures/restore-request";
import { RESTORE_VARIABLE, routeTo } from "../../providers/procedures/restore-request";
import { connect, disconnectAll } from "../../providers/ssh/pool";
import { pulumi } from "../pulumi";
import type { StackChoice, StackNode } from "../stack-nodes";
import { deployedNodes, plannedNodes, stackCommand, withSshSecrets } from "../stack-nodes";
import { askPassphrase, readArchive } from "./archive";
import { askToken, givenToken, nameInBucket } from "./s3";

interface Options extends StackChoice {
  s3?: string;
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

async function configuredToken(stack: string | undefined): Promise<string | undefined> {
  const config = z.object({ "k3s:token": z.object({ value: z.string() }).optional() });
  return config.parse(JSON.parse(await pulumi(["config", "--json", "--show-secrets"], { stack })))["k3s:token"]?.value;
}

/** Sets `k3s:token`, and gives the function that undoes this. */
async function setToken(token: string, stack: string | undefined): Promise<() => Promise<string>> {
  const set = (input: string): Promise<string> => pulumi(["config", "set", "--secret", "k3s:token"], { stack, input });
  const before = await configuredToken(stack);
  await set(token);
  return () => (before ? set(before) : pulumi(["config", "rm", "k3s:token"], { stack }));
}

/** Whether a server has the snapshot's token by now. One that cannot be asked is taken to be untouched. */
async function hasBegun(servers: StackNode[], token: string): Promise<boolean> {
  const tokenOf = async (server: StackNode): Promise<string | undefined> =>
    storedToken(await connect(server.node), dataDirOf(server));
  const tokens = await Promise.all(servers.map((server) => tokenOf(server).catch(() => undefined))).finally(
    disconnectAll,
  );
  return tokens.includes(token);
}

/** What to restore. A snapshot in S3 comes with no token and no release. */
interface Source extends Pick<RestoreRequest, "name" | "file" | "datastore"> {
  token?: string;
  version?: string;
}

async function sourceOf(file: string | undefined, { s3 }: Options): Promise<Source> {
  if (s3 !== undefined && file === undefined) return { name: s3, datastore: "etcd", token: givenToken() };
  if (s3 !== undefined || file === undefined) throw new Error("Give either a snapshot file or --s3 NAME.");
  const path = join(scratchFolder(), "snapshot");
  const archive = await readArchive(file, await askPassphrase({ twice: false }), path);
  return { ...archive, name: archive.snapshot, file: { path, sha256: archive.sha256 } };
}

function requestFor({ name, file, datastore, token = "" }: Source, servers: StackNode[]): Record<string, string> {
  const routes = servers.map(({ node }) => routeTo(node));
  const request: RestoreRequest = { name, file, datastore, tokenHash: sha256(token), servers: routes };
  return { [RESTORE_VARIABLE]: JSON.stringify(request) };
}

function refuseMisfits(source: Source, servers: StackNode[]): void {
  if (servers.some(({ version }) => source.version && minorOf(version) !== minorOf(source.version)))
    throw new Error(`The snapshot is from k3s ${source.version}. Set k3s:version to that, and upgrade afterwards.`);
  const paused = servers.find(({ node }) => node.paused);
  if (paused)
    throw new Error(`${paused.node.name} is paused, and would keep the old data. Bring it back, or remove it.`);
  if (servers.some(({ datastore }) => datastore !== source.datastore))
    throw new Error(`The snapshot needs k3s:datastore: ${source.datastore}. Nothing was changed.`);
}

async function restore(file: string | undefined, options: Options): Promise<void> {
  const { stack } = options;
  const source = await sourceOf(file, options);
  const servers = (await plannedNodes(options, requestFor(source, []))).filter(({ role }) => role === "server");
  const [first] = servers;
  if (!first) throw new Error("This stack has no server.");
  refuseMisfits(source, servers);
  const name = source.file ? source.name : nameInBucket(source.name, first.config);
  const configured = await configuredToken(stack);
  const deployedToken = (await deployedNodes(options))[0]?.token;
  const stacksToken = first.token ?? (configured ? passwordOf(configured) : deployedToken);
  const token = source.token ?? stacksToken ?? (await askToken());

  console.error(`This replaces the cluster's state with the snapshot ${name}${source.file ? "" : " from S3"}, on:`);
  for (const { node } of servers) console.error(`  ${node.name} (${node.ssh.host})`);
  console.error(
    "Their present data is set aside, and k3s restarts on every node. Other edits of the stack file are applied too.",
  );
  if (token !== (deployedToken ?? stacksToken ?? token))
    console.error(
      "The snapshot has another token: it is from another cluster, or from before this one's token was rotated.",
    );
  if (token !== stacksToken) console.error("k3s:token is set to the snapshot's, as a secret.");
  if (!options.yes) await confirm();

  // Pulumi gets a Ctrl-C too, and ends. This process must outlive it to put the token back.
  process.removeAllListeners("SIGINT").on("SIGINT", () => undefined);
  const putTokenBack = token === stacksToken ? undefined : await setToken(token, stack);
  try {
    const env = requestFor({ ...source, name, token }, servers);
    await pulumi(["up", "--yes", "--skip-preview"], { stack, env, shown: true });
  } catch (error) {
    // With the snapshot's token left in the stack file, the next `up` would rotate the live cluster to it.
    if (putTokenBack && !(await hasBegun(await withSshSecrets(servers, options), token))) {
      await putTokenBack();
      console.error("k3s:token is as it was before.");
    }
    throw error;
  }
  console.error("Restored. `pulumi up --refresh` brings back addons that are newer than the snapshot.");
}

export const restoreCommand = stackCommand("restore")
  .description("bring the cluster back from a snapshot, onto the same or blank machines")
  .argument("[file]", "a file from `k3s-pulumi snapshot`")
  .option("--s3 <name>", "instead of a file, a snapshot that k3s uploaded to the bucket in k3s:backup.s3")
  .option("-y, --yes", "do not ask for confirmation")
  .action(restore);
