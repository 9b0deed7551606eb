// The cases that tests/contract/in-memory.test.ts runs in memory, on real nodes, so that the model cannot drift.
import { mkdir, writeFile } from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, vi } from "vitest";
import { contract } from "../contract/contract";
import { connect, disconnectAll, sh } from "../contract/product";
import { journey } from "../lab/harness";

journey("the lab's nodes keep the in-memory machines' contract", { servers: 2, agents: 1 }, (lab) => {
  const addresses = new Map<string, string>();

  beforeAll(async () => {
    // This process is outside the lab's network, so its ssh goes in through scripts/lab.
    const folder = join(lab.scratch, "bin");
    const inLab = sh`PATH=${process.env.PATH} exec ${join(import.meta.dirname, "../../scripts/lab")} run ssh "$@"`;
    await mkdir(folder);
    await writeFile(join(folder, "ssh"), `#!/bin/sh\n${inLab}\n`, { mode: 0o755 });
    vi.stubEnv("PATH", `${folder}:${process.env.PATH}`);
    // The product reads the ssh config and the known hosts of whoever runs it.
    vi.spyOn(os, "homedir").mockReturnValue(lab.home);
    syncBuiltinESMExports();
    for (const node of lab.nodes) {
      addresses.set(node, await lab.address(node));
      // What the product's preparation does for a container.
      await lab.exec(node, "mount --make-rshared /; ln -s /dev/null /dev/kmsg");
    }
  });

  afterAll(async () => {
    await disconnectAll();
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
    syncBuiltinESMExports();
  });

  const login = { user: "ops", privateKeyFile: join(lab.home, "lab-key") };
  contract({
    connect: (name, hostKey) => connect({ name, ssh: { ...login, host: addresses.get(name), hostKey } }),
    address: async (name) => addresses.get(name),
    artifacts: { folder: lab.mirrorDir },
    version: lab.versions.current,
  });
});
