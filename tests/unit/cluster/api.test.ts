import { execFileSync } from "node:child_process";
import { expect, test, vi } from "vitest";
import { Api } from "../../../providers/kubernetes/api";
import { recordedMachine } from "../prep/recorded-machine";

test.each([
  ["https://127.0.0.1:6443", undefined],
  ["https://[::1]:6443", undefined],
  ["https://192.0.2.11:7443", "https://localhost:7443"],
  ["https://[2001:db8::11]:6443", "https://localhost:6443"],
])("etcd's members are asked for on loopback when the kubeconfig names %s", async (server, instead) => {
  const members = JSON.stringify({ members: [{ name: "cp1-0123abcd" }] });
  const machine = recordedMachine({ answers: { "/db/info": members, "/api/v1/nodes?labelSelector=": "{}" } });
  const run = vi.spyOn(machine.connection, "run");
  expect(await new Api(machine, {}).members()).toMatchObject([{ nodeName: "cp1", isLearner: false }]);

  const script = String(run.mock.calls[0][1]).replaceAll("/usr/local/bin/k3s", "echo");
  const words = execFileSync("sh", ["-c", `grep() { echo "    server: ${server}"; }\n${script}`]).toString();
  expect(words).toContain("/db/info");
  expect(/--server=(\S+)/.exec(words)?.[1]).toBe(instead);
});
