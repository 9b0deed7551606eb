// The kubectl on the user's own machine, for a cluster whose nodes are not reached by SSH.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Failure, messageOf, progress, withHeartbeat } from "../../common/report";
import { argumentsFor } from "./chart-data";

const TIMEOUT_SECONDS = 300;

const execute = promisify(execFile);

export function hasKubectl(): Promise<boolean> {
  return execute("kubectl", ["version", "--client"]).then(
    () => true,
    () => false,
  );
}

async function kubectl(kubeconfig: string, step: string, args: string[], seconds: number): Promise<void> {
  // The folder is private, and also takes the cache that kubectl would leave in the home directory.
  const folder = mkdtempSync(join(tmpdir(), "k3s-pulumi-"));
  const cleanUp = (): void => rmSync(folder, { recursive: true, force: true });
  process.once("exit", cleanUp);
  try {
    const path = join(folder, "kubeconfig");
    writeFileSync(path, kubeconfig, { mode: 0o600 });
    const options = { timeout: (seconds + 30) * 1000 };
    const running = execute("kubectl", [`--kubeconfig=${path}`, `--cache-dir=${folder}`, ...args], options);
    await withHeartbeat("cluster", () => step, running);
  } catch (error) {
    const cause = (error as { stderr?: string }).stderr?.trim() || messageOf(error);
    throw new Failure(`cluster: ${step} failed: ${cause}`);
  } finally {
    process.off("exit", cleanUp);
    cleanUp();
  }
}

/** Deletes objects given as `Kind/name` or `Kind/namespace/name`, and waits until they are gone. */
export async function deleteObjects(kubeconfig: string, titles: string[], seconds = TIMEOUT_SECONDS): Promise<void> {
  const deleting = (title: string): string[] => ["delete", ...argumentsFor(title), "--ignore-not-found"];
  // Every deletion starts before any is waited for, because a volume goes only after its claim.
  for (const title of titles) {
    progress("cluster", `deleting ${title}`);
    await kubectl(kubeconfig, `deleting ${title}`, [...deleting(title), "--wait=false"], seconds);
  }
  for (const title of titles) {
    await kubectl(
      kubeconfig,
      `waiting until ${title} is deleted`,
      [...deleting(title), `--timeout=${seconds}s`],
      seconds,
    );
  }
}
