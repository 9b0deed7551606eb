import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { checkout } from "../../lab/harness/process";

const token = `it's a "$ecret" 0123`;

journey("an imported inventory", { servers: 1, agents: 1, k3s: "instant" }, (lab) => {
  const inventory = join(lab.scratch, "inventory");
  const importIt = () =>
    lab.run("env", "--chdir", checkout, "node", "dist/cli/main.js", "import", inventory, "--stack", "lab");
  let artifacts;

  test("is stored with its token encrypted", async () => {
    await mkdir(inventory);
    await lab.configure(async (config) => {
      artifacts = config.artifacts;
      await writeFile(
        join(inventory, "inventory.yml"),
        `k3s_cluster:
  children:
    server:
      hosts:
        ${config.nodes.server1.host}:
    agent:
      hosts:
        worker: { ansible_host: ${config.nodes.agent1.host} }
  vars:
    ansible_user: ops
    ansible_ssh_private_key_file: ${config.ssh.privateKeyFile}
    k3s_version: ${config.version}
    token: ${token}
    api_endpoint: "{{ hostvars[groups.server[0]].ansible_host | default(groups.server[0]) }}"
    extra_server_args: --disable traefik --write-kubeconfig-mode 0640
    extra_agent_args: --node-label from={{ inventory_hostname }}
`,
      );
      for (const key of Object.keys(config)) delete config[key];
    });

    const { output } = await importIt();
    expect(output).toContain("Wrote Pulumi.lab.yaml");
    expect(output + (await readFile(lab.stackFile, "utf8"))).not.toContain("$ecret");
  });

  test("is not imported over a stack that has a cluster", async () => {
    const before = await readFile(lab.stackFile, "utf8");
    expect((await importIt()).output).toContain("already describes a cluster");
    expect(await readFile(lab.stackFile, "utf8")).toBe(before);
  });

  test("deploys with only its artifact source changed", async () => {
    await lab.configure((config) => (config.artifacts = artifacts));
    await lab.up();

    const { items } = JSON.parse(await lab.exec("server1", "k3s kubectl get nodes -o json"));
    const labels = Object.fromEntries(items.map(({ metadata }) => [metadata.name, metadata.labels.from ?? "none"]));
    expect(labels).toEqual({ server1: "none", agent1: "worker" });
    expect(await lab.exec("server1", "cat /var/lib/rancher/k3s/server/token")).toContain(`:${token}`);
    expect(await lab.exec("server1", "cat /etc/rancher/k3s/config.yaml")).toMatch(/write-kubeconfig-mode: .0640./);
  });
});
