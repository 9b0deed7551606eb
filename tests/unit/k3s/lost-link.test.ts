import { expect, test, vi } from "vitest";
import { awaitEtcd } from "../../../providers/procedures/node/join";
import { installProvider } from "../../../providers/resources/install";
import { Unreachable } from "../../../providers/ssh/login-errors";

const lost = new Unreachable("cp1: the SSH connection was lost.");
const machine = { name: "cp1", facts: {}, run: () => Promise.reject(lost), attempt: () => Promise.reject(lost) };

vi.mock("../../../providers/ssh/pool", () => ({ connect: async () => machine }));

test("a joining server waits for etcd, but not over a link that is lost", async () => {
  const members = vi.fn().mockRejectedValueOnce(new Error("404")).mockRejectedValue(lost);
  await expect(awaitEtcd({ machine, members }, "cp2", 2)).rejects.toBe(lost);
  expect(members).toHaveBeenCalledTimes(2);
});

test("refresh does not take a lost link for a missing k3s", async () => {
  const state = {
    format: 1,
    node: { cluster: "a", name: "cp1", ssh: { host: "192.0.2.11" } },
    role: "server",
    version: "v1.34.3+k3s1",
    token: "a-token",
    ...{ config: {}, labels: {}, taints: [], env: {}, files: {}, restartOn: {}, airgapImages: false },
    teardown: {
      ...{ links: [], ruleMarks: [], floatingAddresses: [], directories: [], podRanges: [] },
      ...{ keepData: false, sharedKernel: false },
    },
    release: { binary: { name: "k3s", sha256: "0".repeat(64) } },
  };
  await expect(installProvider.read("k3s", state)).rejects.toThrow("the SSH connection was lost");
});
