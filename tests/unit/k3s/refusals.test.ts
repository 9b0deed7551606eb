import { expect, test } from "vitest";
import { UNKNOWN } from "../../../providers/pulumi/sdk-internals";
import { installProvider } from "../../../providers/resources/install";

const server = {
  node: { name: "cp1" },
  version: "v1.34.3+k3s1",
  datastore: "etcd",
  config: { "agent-token": "first" },
};

test.each([
  ["nothing", {}, []],
  ["the agent token", { config: { "agent-token": "second" } }, ["agent-token"]],
  ["the agent token, by dropping it", { config: {} }, ["agent-token"]],
  ["an agent token that the preview does not know", { config: { "agent-token": UNKNOWN } }, []],
  ["the runtime", { config: { ...server.config, docker: true } }, ["runtime"]],
])("what is refused of a change to %s", async (_title, change, refused) => {
  const { failures } = await installProvider.check(server, { ...server, ...change });
  expect(failures.map(({ property }) => property)).toEqual(refused);
});
