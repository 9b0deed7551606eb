import { expect, test } from "vitest";
import { containerFlags } from "../../../providers/host/prep/system/container-flags";

const GATE = { "kubelet-arg": ["feature-gates=KubeletInUserNamespace=true"] };

test.each([
  ["a VM", { userNamespace: false }, "", []],
  ["a privileged container", { container: "lxc", userNamespace: false }, "works", []],
  ["an unprivileged container", { container: "lxc", userNamespace: true }, "works", [GATE]],
  ["one without overlayfs too", { container: "lxc", userNamespace: true }, "", [{ ...GATE, snapshotter: "native" }]],
])("the flags of %s", async (_, facts, trial, flags) => {
  const items = await containerFlags.wanted({ name: "node", facts, run: async () => trial }, {});
  expect(items.map(({ want }) => want)).toEqual(flags);
});
