import { expect, test } from "vitest";
import * as z from "zod";
import { defineProvider } from "../../providers/lifecycle";

const provider = defineProvider({
  inputs: z.object({ version: z.string(), __host: z.string().optional() }),
  results: z.object({ reached: z.string() }),
  apply: async ({ __host }) => ({ reached: `at ${__host}` }),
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
  expect((await provider.read(id, outs)).inputs).toEqual(inputs);
  expect(await provider.diff(id, outs, await checked("renamed", "192.0.2.9"))).toEqual({ changes: false });
});
