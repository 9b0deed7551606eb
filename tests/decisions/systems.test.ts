import { expect, test } from "vitest";
import { binaryOf } from "../memory/releases";
import { addressOf, blank, entry, fails, NEXT_PATCH, running, succeeds } from "./support";

test("in a cluster of three architectures, each node gets its own binary and images", async () => {
  const { world, stack, machine, ready } = await blank("cp1", { artifacts: { airgapImages: true } });
  for (const [name, architecture] of Object.entries({ w1: "aarch64", w2: "armv7l" })) {
    world.add(addressOf(name), { architecture });
    stack.set(`nodes.${name}`, entry(name));
  }
  await succeeds(stack.up());
  stack.set("version", NEXT_PATCH);
  await succeeds(stack.up());

  expect(ready()).toEqual(["cp1", "w1", "w2"]);
  for (const [name, binary, suffix] of [
    ["cp1", "k3s", "amd64"],
    ["w1", "k3s-arm64", "arm64"],
    ["w2", "k3s-armhf", "arm"],
  ]) {
    const archive = `k3s-airgap-images-${suffix}.tar.zst`;
    expect(machine(name).read("/usr/local/bin/k3s")).toBe(binaryOf(NEXT_PATCH, binary));
    expect(machine(name).read(`/var/lib/rancher/k3s/agent/images/${archive}`)).toBe(`${archive} of ${NEXT_PATCH}\n`);
  }
  expect((await succeeds(stack.refresh())).steps).toEqual([]);
});

test("a feature that is switched on later is checked before anything changes, at every try", async () => {
  const { world, stack, started, contacted } = await running("cp1 w1 w2");
  stack.set("nodes.w1.runtime", "crio");
  for (let tries = 0; tries < 2; tries++) await fails(stack.up(), "no node was changed", "w1 [runtime]");
  expect(started()).toEqual([]);
  expect(contacted()).not.toContain("w2");

  stack.set("nodes.w1.runtime", undefined);
  await succeeds(stack.up());
  world.resetCounts();
  expect((await succeeds(stack.up())).steps).toEqual([]);
  expect(world.steps).toEqual([]);
});
