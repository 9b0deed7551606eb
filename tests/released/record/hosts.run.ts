import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Decrypter } from "age-encryption";
import { test } from "vitest";
import { serveCniPlugins } from "../../journeys/support/cni-plugins";
import { journey } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";
import { releasedProject } from "../support/released-code";
import { built, save, saveJson, saveLedgers, saveStack } from "./recording";

const passphrase = "throwaway";
const install = (name: string) => `apt-get -qq update && apt-get -qq install --no-install-recommends ${name}`;

journey("prepared hosts, a runtime of their own and a snapshot", { servers: 1, agents: 1, k3s: "instant" }, (lab) => {
  let cwd;

  test("record the stack and the ledgers", async () => {
    cwd = await releasedProject(lab, built);
    await Promise.all([
      serveCniPlugins(lab),
      lab.exec("server1", `${install("ufw")} && ufw allow 22/tcp && ufw --force enable`),
      lab.exec("agent1", `${install("containerd")} && systemctl disable --now containerd`),
    ]);
    await lab.configure((config) => {
      config.userKubeconfig = true;
      config.audit = true;
      config.reserved = { system: { cpu: 0.1 } };
      config.backup = { schedule: "0 3 * * *" };
      config.serverConfig = { "tls-san": ["k3s.example.com"] };
      config.registries = { configs: { "registry.example.com": { auth: { username: "puller" } } } };
      config.prep = {
        sysctl: { "net.ipv4.tcp_keepalive_time": 600 },
        files: [
          { path: "/etc/motd", content: "A node\n" },
          { path: "/etc/throwaway.key", content: "throwaway", secret: true, restarts: true },
        ],
      };
      config.nodes.server1.prep = { packages: ["wireguard-tools"] };
      Object.assign(config.nodes.agent1, {
        runtime: "containerd",
        prep: { iptables: "legacy" },
        labels: { disk: "fast" },
        taints: ["dedicated=batch:NoSchedule"],
      });
    });
    const path = 'k3s:registries.configs["registry.example.com"].auth.password';
    await orThrow("config set", lab.pulumi("config", "set", "--secret", "--path", path, { stdin: "throwaway" }));
    await lab.up({ cwd });
    await saveStack(lab, "hosts", cwd);
    await saveLedgers(lab, "hosts", lab.nodes);
  });

  test("record a snapshot file", async () => {
    const path = join(lab.scratch, "snapshot.age");
    const env = { K3S_SNAPSHOT_PASSPHRASE: passphrase };
    await orThrow("snapshot", lab.run("node", "dist/cli/main.js", "snapshot", path, { cwd, env }));
    const file = await readFile(path);
    await save("snapshot.age", file);

    // Opened without any code of ours, so that the expected contents do not come from what is tested.
    const decrypter = new Decrypter();
    decrypter.addPassphrase(passphrase);
    const plain = Buffer.from(await decrypter.decrypt(file));
    const end = plain.indexOf("\n");
    await saveJson("snapshot.json", {
      passphrase,
      header: JSON.parse(plain.subarray(0, end).toString()),
      sha256: createHash("sha256")
        .update(plain.subarray(end + 1))
        .digest("hex"),
    });
  });
});
