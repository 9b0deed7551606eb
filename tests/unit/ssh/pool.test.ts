import { expect, test, vi } from "vitest";
import { reachHypervisor } from "../../../providers/host/proxmox/hypervisor";
import { logIn } from "../../../providers/ssh/log-in";
import { connect } from "../../../providers/ssh/pool";

vi.mock("../../../providers/ssh/log-in");

test("a hypervisor that is also a node has one connection, and the node's name whichever comes first", async () => {
  vi.mocked(logIn).mockResolvedValue({ isOpen: true, run: async () => ({ status: 0, stdout: "" }) });
  const ssh = { host: "192.0.2.2" };
  const machine = await reachHypervisor({ name: "pve", ssh });
  expect(await connect({ name: "cp1", ssh })).toBe(machine);
  expect((await reachHypervisor({ name: "pve", ssh })).name).toBe("cp1");
  expect(logIn).toHaveBeenCalledOnce();
});

test("facts that cannot be read are an error, and the connection is closed", async () => {
  const close = vi.fn();
  const run = async () => ({ status: 1, stdout: "", stderr: "Input/output error" });
  vi.mocked(logIn).mockResolvedValue({ isOpen: true, run, close });
  await expect(connect({ name: "cp2", ssh: { host: "192.0.2.3" } })).rejects.toThrow(
    "cp2: reading the machine's facts failed:\n  Input/output error",
  );
  expect(close).toHaveBeenCalledOnce();
});
