// Gives each machine that is created an identity of its own, since one that replaces another has the same id.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import type { WithContext } from "../../pulumi/context";
import { defineProvider } from "../../pulumi/provider";
import { goingWithMachine } from "../../pulumi/replacement";

const inputs = z.object({
  node: z.object({ cluster: z.string(), name: z.string() }),
  machine: z.string(),
});

const context = z.object({
  /** New when the machine was deleted by hand and has been created again. */
  mac: z.string().optional(),
});

const results = z.object({ instance: z.string(), mac: z.string().optional() });

type Inputs = z.output<typeof inputs>;
type Context = z.output<typeof context>;
export type InstanceArgs = WithContext<Inputs, Context>;
export type InstanceResults = z.output<typeof results>;

export const instanceProvider = goingWithMachine(
  "ProxmoxInstance",
  defineProvider<Inputs, InstanceResults, Context>({
    inputs,
    context,
    results,
    apply: (_inputs, { mac }) => Promise.resolve({ instance: randomUUID(), mac }),
    outdated: (state, { mac }) => Boolean(state.mac && mac) && state.mac !== mac,
  }),
);
