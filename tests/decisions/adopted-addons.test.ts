// The in-memory cluster has no addons, so these look at what the stack would apply.
import { expect, test } from "vitest";
import { blank, fails, running, succeeds } from "./support";

const manifest = (name: string) => ({
  objects: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "default" } }],
});
const adopted = () => running("cp1", { adopt: true, addons: { manifests: { found: manifest("found") } } });

async function applied(stack) {
  const { steps } = await succeeds(stack.preview());
  return steps.filter((step) => step.includes("ConfigMap")).map((step) => /\w+$/.exec(step)[0]);
}

test("an addon that is listed at adoption stays external, and one that is added later is applied", async () => {
  const { stack } = await adopted();
  expect((await succeeds(stack.preview())).steps).toEqual([]);
  expect(await applied(stack.set("addons.manifests.later", manifest("later")))).toEqual(["later"]);
});

test("one that was listed at adoption stays external when it is removed and listed again", async () => {
  const { stack } = await adopted();
  await succeeds(stack.set("addons", undefined).up());
  expect(await applied(stack.set("addons.manifests.found", manifest("found")))).toEqual([]);
});

test("a mode takes it over, and the preview says so", async () => {
  const { stack } = await adopted();
  stack.set("addons.manifests.found.mode", "managed");
  expect(await applied(stack)).toEqual(["found"]);
  expect((await stack.preview()).log).toContain("take over found");
});

test("adopt can go once each such addon has a mode", async () => {
  const { stack } = await adopted();
  await fails(stack.set("adopt", undefined).preview(), "would take over found");
  await fails(stack.up(), "would take over found");
  await succeeds(stack.set("addons.manifests.found.mode", "external").up());
  expect(await applied(stack)).toEqual([]);
});

test("state without the list, as of the first release, keeps what it holds as external and has no diff", async () => {
  const { stack } = await adopted();
  const { inputs } = stack.resource("Founding k3s");
  expect(inputs.__foundAddons).toEqual(["found"]);
  delete inputs.__foundAddons;
  await fails(stack.set("adopt", undefined).preview(), "would take over found");
  expect((await succeeds(stack.set("adopt", true).up())).steps).toEqual([]);
  expect(await applied(stack.set("addons.manifests.later", manifest("later")))).toEqual(["later"]);
});

test("the first preview applies nothing", async () => {
  const { stack } = await blank("cp1", { adopt: true, addons: { manifests: { found: manifest("found") } } });
  expect(await applied(stack)).toEqual([]);
});
