import { expect, test } from "vitest";
import { runtimeNeeds } from "../../../config/needs/runtime";
import { parseCluster } from "../../../config/parse";
import { minimal, mistakesIn, server } from "./mistakes";

test("k3s's environment merges from the proxy's variables over the cluster and groups to the node", () => {
  const cluster = parseCluster({
    ...minimal,
    proxy: { https: "proxy.example.com" },
    env: { A: 1, B: "cluster", C: "cluster", D: "cluster", NO_PROXY: "" },
    groups: { server: { env: { B: "group", C: "group" } } },
    nodes: { cp1: { ...server, env: { C: "node" }, unset: "env.D" } },
  });
  expect(runtimeNeeds(cluster, cluster.nodes[0]).env).toEqual({
    HTTPS_PROXY: "http://proxy.example.com",
    NO_PROXY: "",
    A: "1",
    B: "group",
    C: "node",
  });
});

test.each([
  [{ env: { K3S_TOKEN: "a" } }, "k3s:env.K3S_TOKEN: is managed by k3s-pulumi; use k3s:token"],
  [{ env: { INSTALL_K3S_EXEC: "a" } }, "install script"],
  [{ env: { "A=B": "a" } }, "is not a variable's name"],
  [{ env: ["A=B"] }, "k3s:env: must be a map"],
  [{ env: { A: "a" }, prep: { files: { path: "/etc/systemd/system/k3s.service.env", content: "a" } } }, "k3s:env"],
])("%j is refused", (more, message) => {
  expect(mistakesIn({ ...minimal, ...more })).toEqual([expect.stringContaining(message)]);
});
