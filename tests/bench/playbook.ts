// k3s-ansible on the lab's nodes, with its own settings, through its airgap mode.
import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Stack } from "../lab/watch/stack";
import { type ByJob, eachJob } from "./cycle";
import { type Cost, measure } from "./measure";

const PLAYS: ByJob<string[]> = {
  install: ["playbooks/site.yml"],
  "re-run": ["playbooks/site.yml"],
  "drift check": ["playbooks/site.yml", "--check"],
  reset: ["playbooks/reset.yml"],
};

/** Python comes from the lab's repository, and its apt bindings from the folder that scripts/bench has filled. */
export async function installPython({ lab }: Stack, debs: string): Promise<void> {
  const { stdout: archive } = await lab.run("sh", "-c", 'tar -cC "$0" . | base64', debs);
  const script = `cd "$(mktemp -d)" && base64 -d | tar -x && apt-get -qq update && apt-get -qq install ./*.deb`;
  await Promise.all(lab.nodes.map((node) => lab.exec(node, script, { stdin: archive })));
}

async function writeInventory({ lab, config }: Stack): Promise<string> {
  const airgap = join(lab.scratch, "airgap");
  await mkdir(airgap, { recursive: true });
  for (const asset of ["k3s", "k3s-airgap-images-amd64.tar.zst"]) {
    await writeFile(join(airgap, asset), await readFile(join(lab.mirrorDir, config.version, asset)));
  }
  await copyFile(join(import.meta.dirname, "quick-install.sh"), join(airgap, "k3s-install.sh"));

  const nodes = Object.values(config.nodes);
  const group = (role: string) => ({
    hosts: Object.fromEntries(nodes.filter((node) => node.role === role).map(({ host }) => [host, null])),
  });
  const vars = {
    ansible_user: config.ssh.user,
    ansible_ssh_private_key_file: config.ssh.privateKeyFile,
    k3s_version: config.version,
    token: "benchmark",
    api_endpoint: nodes[0].host,
    airgap_dir: airgap,
  };
  const path = join(lab.scratch, "inventory.json");
  const children = { server: group("server"), agent: group("agent") };
  await writeFile(path, JSON.stringify({ k3s_cluster: { children, vars } }));
  return path;
}

/** No job may start with the connections of the one before, as none of ours does. */
async function timeAnsible(stack: Stack, checkout: string, program: string, args: string[]): Promise<Cost> {
  const inventory = await writeInventory(stack);
  const sockets = await stack.lab.run("sh", "-c", 'mkdir -p "$HOME/cp" && mktemp -d "$HOME/cp/XXX"');
  const settings = { LC_ALL: "C.UTF-8", ANSIBLE_SSH_CONTROL_PATH_DIR: sockets.stdout.trim() };
  return measure((marks) =>
    stack.lab.spawn(program, "-i", inventory, ...args, { cwd: checkout, env: { ...settings, ...marks } }),
  );
}

/** Runs the four jobs on the nodes of a stack that is not deployed. `bin` has Ansible's programs. */
export function timePlaybook(stack: Stack, checkout: string, bin: string): Promise<ByJob<Cost>> {
  return eachJob(async (job) => {
    const cost = await timeAnsible(stack, checkout, join(bin, "ansible-playbook"), PLAYS[job]);
    console.log(`k3s-ansible, ${job}: ${cost.seconds.toFixed(1)} s`);
    return cost;
  });
}

/** Of `true`, as root on every node. */
export function timeAdHocCommand(stack: Stack, checkout: string, bin: string): Promise<Cost> {
  return timeAnsible(stack, checkout, join(bin, "ansible"), ["all", "--become", "-m", "command", "-a", "true"]);
}
