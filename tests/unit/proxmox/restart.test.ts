import { expect, test, vi } from "vitest";
import { restartContainer } from "../../../providers/procedures/proxmox/restart";
import { awaitMachine } from "../../../providers/ssh/pool";

vi.mock("../../../providers/ssh/pool", () => ({ awaitMachine: vi.fn() }));

test.each([
  [{ net0: "name=eth0,tag=99" }, ["name=eth0,tag=99", "name=eth0,tag=9"], "earlier network settings"],
  [{ memory: "512" }, [], "no answer"],
])("a container that does not come back from %j gets the links %j", async (changes, links, message) => {
  vi.mocked(awaitMachine).mockReset().mockRejectedValueOnce(new Error("no answer"));
  const scripts = [];
  const machine = { name: "pve1", run: async (_step, script) => (scripts.push(String(script)), "") };
  const located = { machine, guest: { conf: "net0: name=eth0,tag=9\n" } };
  const old = { connection: { close: () => undefined }, facts: { bootId: "first" } };

  await expect(restartContainer(located, 101, { name: "w1" }, old, changes)).rejects.toThrow(message);
  expect(scripts.flatMap((script) => script.match(/name=eth0,tag=\d+/) ?? [])).toEqual(links);
});
