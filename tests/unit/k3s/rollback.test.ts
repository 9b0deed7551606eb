import { expect, test, vi } from "vitest";
import { rollBack } from "../../../providers/procedures/node/rollback";
import { findApi } from "../../../providers/procedures/rollout/servers";

vi.mock("../../../providers/procedures/rollout/servers");
vi.mock("../../../providers/procedures/node/staging");
vi.mock("../../../providers/procedures/node/installation");

const [OLD, PATCHED, NEXT_ETCD] = ["v1.33.7+k3s3", "v1.33.8+k3s1", "v1.34.3+k3s1"];

/** cp1 has failed to come back on `version`. `others` are the releases of the other servers, if they answer. */
async function failedUpgrade({ version, datastore = "etcd", servers = 3, others = undefined }) {
  const member = (kubeletVersion, index) => ({
    metadata: { name: `cp${index + 1}`, labels: { "node-role.kubernetes.io/etcd": "true" } },
    status: { nodeInfo: { kubeletVersion } },
  });
  if (others) vi.mocked(findApi).mockResolvedValue({ nodes: async () => [OLD, ...others].map(member) });
  else vi.mocked(findApi).mockRejectedValue(new Error("no server answers"));

  const inputs = { node: { name: "cp1" }, version, datastore };
  const machine = { name: "cp1", connection: { isOpen: true } };
  const change = {
    installation: { machine, inputs, claim: { nodeName: "cp1" } },
    peers: { servers: Array(servers).fill({}) },
    previous: { ...inputs, version: OLD, release: { binary: {} } },
  };
  const start = vi.fn();
  const { message } = await rollBack(change, new Error("k3s fails to start"), "before-upgrade-7", start);
  return { message, starts: start.mock.calls.length };
}

test.each([
  ["a patch release", { version: PATCHED, servers: 1 }],
  ["SQLite", { version: NEXT_ETCD, servers: 1, datastore: "sqlite" }],
  ["another member still on the old etcd", { version: NEXT_ETCD, others: [NEXT_ETCD, OLD] }],
])("a server goes back with %s", async (_title, scene) => {
  const { message, starts } = await failedUpgrade(scene);
  expect(message).toMatch(/^k3s fails to start\ncp1 was rolled back/);
  expect(starts).toBe(1);
});

test.each([
  ["the only member", { servers: 1 }],
  ["the last member", { others: [NEXT_ETCD, NEXT_ETCD] }],
  ["a member whose peers cannot be asked", {}],
])("%s is not given back an older etcd, and the snapshot is named", async (_title, scene) => {
  const { message, starts } = await failedUpgrade({ version: NEXT_ETCD, ...scene });
  expect(message).toMatch(/not rolled back[^]*snapshot --existing before-upgrade-7/);
  expect(starts).toBe(0);
});
