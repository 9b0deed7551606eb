import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import pLimit from "p-limit";
import { create } from "tar";
import { DEFAULT_DATA_DIRECTORY } from "../../config/k3s-conventions";
import { messageOf, redact } from "../../providers/common/report";
import type { Files } from "../../providers/procedures/operations/diagnostics";
import { diagnoseCluster, diagnoseNode } from "../../providers/procedures/operations/diagnostics";
import type { Member } from "../../providers/procedures/operations/jobs";
import { connect, disconnectAll } from "../../providers/ssh/pool";
import { asOperator } from "../../providers/ssh/ssh-command";
import { secretsOf } from "../../providers/ssh/target";
import { scrubber, withoutSecretKeys } from "../secrets";
import type { StackChoice } from "../stack-nodes";
import { readyServer, stackCommand } from "../stack-nodes";
import { healthReport } from "../status/health";
import type { Fleet } from "./fleet";
import { choose, deployedFleet, skipping } from "./fleet";

interface Options extends StackChoice {
  output?: string;
  since: string;
}

interface Part {
  folder: string;
  files: Files;
  secrets: string[];
  failure?: string;
}

const FOLDER = "support-bundle";
const AT_ONCE = 10;

async function partOfNode(fleet: Fleet, member: Member, since: string): Promise<Part> {
  const folder = `nodes/${member.node.name}`;
  const dataDir = fleet.overview?.peers.dataDir ?? DEFAULT_DATA_DIRECTORY;
  try {
    const { files, configs, secrets } = await diagnoseNode(await connect(member.node), member, { dataDir, since });
    for (const [path, yaml] of Object.entries(configs)) {
      const safe = withoutSecretKeys(yaml);
      files[`config/${path}`] = safe?.text ?? "# Left out: it is not valid YAML, so its secrets could not be found.\n";
      secrets.push(...(safe?.secrets ?? []));
    }
    return { folder, files, secrets };
  } catch (error) {
    return { folder, files: { "error.txt": `${messageOf(error)}\n` }, secrets: [], failure: messageOf(error) };
  }
}

/** A cluster that is down is what a bundle is for, so nothing here fails it. */
async function partOfCluster(fleet: Fleet, paused: string[]): Promise<Part> {
  const status = await healthReport(fleet.installs()).then(({ text }) => text, messageOf);
  const ready = await readyServer(fleet.installs()).catch(() => undefined);
  const files = {
    "status.txt": `${[status, paused.length > 0 && skipping(paused)].filter(Boolean).join("\n")}\n`,
    ...(ready && (await diagnoseCluster(ready.api))),
  };
  return { folder: "cluster", files, secrets: [] };
}

/** One node's secret may be in another's log, so all are known before any file is written. */
async function writeBundle(file: string, parts: Part[], known: string[]): Promise<void> {
  const scrub = scrubber([...known, ...parts.flatMap(({ secrets }) => secrets)]);
  const scratch = mkdtempSync(join(tmpdir(), "k3s-pulumi-bundle-"));
  try {
    for (const { folder, files } of parts) {
      for (const [name, text] of Object.entries(files)) {
        const path = join(scratch, FOLDER, folder, name);
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, scrub(text));
      }
    }
    await writeFile(file, create({ cwd: scratch, gzip: true }, [FOLDER]), { mode: 0o600, flag: "wx" });
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

async function supportBundle(names: string[], options: Options): Promise<void> {
  const file = options.output ?? `${FOLDER}-${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}.tar.gz`;
  if (existsSync(file)) throw new Error(`${file} exists already.`);
  if (!statSync(dirname(file), { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`There is no folder ${dirname(file)}.`);
  const fleet = await deployedFleet(options);
  const { active, paused } = choose(fleet, names);
  if (paused.length > 0) console.error(skipping(paused));

  const ofNodes = await pLimit(AT_ONCE).map(active, (member) => partOfNode(fleet, member, options.since));
  const logins = fleet.members.flatMap(({ node }) => [node.ssh, asOperator(node.ssh)].flatMap(secretsOf));
  await writeBundle(file, [...ofNodes, await partOfCluster(fleet, paused)], [...fleet.secrets, ...logins]);
  const failures = ofNodes.flatMap(({ failure }) => failure ?? []);
  for (const failure of failures) console.error(redact(failure));
  console.log(`Wrote ${file}, from ${active.length - failures.length} of ${active.length} nodes.`);
  if (failures.length === active.length) process.exitCode = 1;
}

export const supportBundleCommand = stackCommand("support-bundle")
  .description("collect versions, configs, logs and health from the nodes into one archive, with secrets removed")
  .argument("[nodes...]", "nodes or groups, such as server or agent; by default all")
  .option("-o, --output <file>", "where to write it; by default support-bundle-TIME.tar.gz")
  .option("--since <time>", "how far back the logs go", "1d")
  .action((names: string[], options: Options) => supportBundle(names, options).finally(disconnectAll));
