// etcd itself, started again on the data that `removal.keepData` left.
import { expect, test } from "vitest";
import { journey } from "../../lab/harness";
import { get, readyNodes, succeeds } from "../support/cluster";

journey("three servers whose data is kept", { servers: 3, agents: 1 }, (lab) => {
  test("come back after a destroy as the same cluster", async () => {
    await succeeds(lab.pulumi("config", "set", "--secret", "k3s:token", { stdin: "a-secret-token" }));
    await lab.configure((config) => (config.removal = { keepData: true }));
    await lab.up();
    await lab.kubectl("create", "configmap", "precious", "--from-literal=answer=42");
    await lab.destroy();

    await lab.configure((config) => (config.preflight = { waive: ["leftovers"] }));
    await lab.up();
    expect((await get(lab, "configmap", "precious")).data).toEqual({ answer: "42" });
    expect(await readyNodes(lab)).toEqual(["agent1", "server1", "server2", "server3"]);
    await lab.refresh("--expect-no-changes");
  });
});
