import { expect, test } from "vitest";
import { findDuplicates } from "../../../providers/host/preflight/duplicates";
import { renderReport } from "../../../providers/host/preflight/report";

const member = (name, address, more = {}) => ({ name, nodeName: name, addresses: [address], machine: name, ...more });
const brief = (findings) => findings.map(({ node, check, problem }) => `${node} ${check}: ${problem}`);

test("two keys for one machine are one finding", () => {
  const twins = [member("a", "192.0.2.1"), member("b", "192.0.2.1", { machine: "a" })];
  expect(brief(findDuplicates(twins, []))).toEqual(["b duplicate-machine: it is the same machine as a"]);
});

test("names and addresses are compared with those of nodes that were not contacted", () => {
  const old = { name: "old", nodeName: "debian", addresses: ["2001:db8::1"] };
  const added = [
    member("a", "192.0.2.1", { nodeName: "debian" }),
    member("b", "2001:DB8:0::1"),
    member("c", "192.0.2.3"),
  ];
  expect(brief(findDuplicates(added, [old]))).toEqual([
    "a duplicate-name: its Node name debian is also that of old",
    "b duplicate-address: its address 2001:db8::1 is also that of old",
  ]);
});

test("the report says once what is wrong with several nodes, and names what can be waived", () => {
  const clock = { check: "clock", problem: "its clock is off", fix: "Set it." };
  const login = { node: "c", check: "ssh", problem: "cannot log in:\n  Permission denied\nCheck the key." };
  expect(renderReport([{ node: "a", ...clock }, login, { node: "b", ...clock }])).toBe(
    `Preflight found 3 problems on 3 nodes; no node was changed.
  a, b [clock]: its clock is off.
    Set it.
  c [ssh]: cannot log in:
      Permission denied
    Check the key.
To ignore a failed check, list its name (clock) in k3s:preflight.waive, or in k3s:nodes.<name>.preflight.waive.`,
  );
});
