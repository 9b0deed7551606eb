// Writes the fixtures of the commit that is being recorded.
import { copyFile, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import type { Lab } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";
import { buildRelease } from "../support/released-code";

export const commit = process.env.RECORDED_COMMIT;
export const built = await buildRelease(commit);
export const folder = join(import.meta.dirname, "../fixtures", commit.slice(0, 7));

/** Nothing of ours reads these. They are most of the state, and name paths of the machine that recorded it. */
const LEFT_OUT = new Set(["sourcePosition", "stackTrace", "managedFields", "created", "modified"]);

export async function save(path: string, content: string | Buffer) {
  await mkdir(dirname(join(folder, path)), { recursive: true });
  await writeFile(join(folder, path), content);
}

export async function saveJson(path: string, value: unknown) {
  const text = JSON.stringify(value, undefined, 1);
  for (const local of [built, process.cwd()]) expect(text).not.toContain(local);
  await save(path, `${text}\n`);
}

/** Saves a deployed stack's config and state, and the `files` of its project that the program needs. */
export async function saveStack(lab: Lab, name: string, project: string, files: string[] = []) {
  const ask = async (...args: string[]) =>
    (await orThrow(`pulumi ${args[0]}`, lab.pulumi(...args, "--show-secrets", { cwd: project }))).stdout;
  const config = Object.entries(JSON.parse(await ask("config", "--json")));
  const { deployment } = JSON.parse(await ask("stack", "export"), (key, value) =>
    LEFT_OUT.has(key) ? undefined : value,
  );

  await rm(join(folder, "stacks", name), { recursive: true, force: true });
  await saveJson(
    `stacks/${name}/config.json`,
    Object.fromEntries(config.map(([key, { value, secret }]) => [key, { value, secret }])),
  );
  await saveJson(`stacks/${name}/state.json`, { deployment: { resources: deployment.resources } });
  for (const file of files) await copyFile(join(project, file), join(folder, "stacks", name, file));
}

/** Saves the ledgers byte for byte. */
export async function saveLedgers(lab: Lab, stack: string, nodes: string[]) {
  for (const node of nodes) {
    await save(`ledgers/${stack}-${node}.json`, await lab.exec(node, "cat /var/lib/k3s-pulumi/ledger.json"));
  }
}
