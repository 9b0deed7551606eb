import { expect, test } from "vitest";
import * as z from "zod";
import { defineProvider } from "../../providers/pulumi/provider";
import { UNKNOWN } from "../../providers/pulumi/sdk-internals";

const provider = defineProvider({
  inputs: z.object({ version: z.string() }),
  context: z.object({ host: z.string() }),
  results: z.object({ reached: z.string() }),
  apply: async (_inputs, { host }) => ({ reached: `at ${host}` }),
});

const checked = async (key, host) => (await provider.check({}, { version: "1", __host: host, __resource: key })).inputs;

test("resources with equal inputs each get their own context", async () => {
  const both = [await checked("one", "192.0.2.1"), await checked("two", "192.0.2.2")];
  const created = await Promise.all(both.map((inputs) => provider.create(inputs)));
  expect(created.map(({ outs }) => outs.reached)).toEqual(["at 192.0.2.1", "at 192.0.2.2"]);
});

test("context is not stored, and neither it nor a rename causes an update", async () => {
  const inputs = await checked("one", "192.0.2.1");
  const { id, outs } = await provider.create(inputs);
  expect(outs).toEqual({ version: "1", __resource: "one", reached: "at 192.0.2.1", format: 1 });
  expect(await provider.read(id, outs)).toEqual({ id, props: outs });
  expect(await provider.diff(id, outs, await checked("renamed", "192.0.2.9"))).toEqual({ changes: false });
});

test("a resource that Pulumi did not check is not changed", async () => {
  await expect(provider.create({ version: "1", __resource: "unchecked" })).rejects.toThrow("without --target");
});

test("context that is unknown or missing is absent, and not empty", async () => {
  const seen = [];
  const listing = defineProvider({
    inputs: z.object({}),
    context: z.object({ servers: z.array(z.string()) }),
    apply: async () => ({}),
    outdated: (_state, { servers }) => seen.push(servers) < 0,
  });
  await listing.check({}, { __resource: "empty", __servers: [] });
  await listing.check({}, { __resource: "unknown", __servers: [UNKNOWN] });
  for (const __resource of ["empty", "unknown", "unchecked"]) await listing.diff("id", {}, { __resource });
  expect(seen).toEqual([[], undefined, undefined]);
});
