// Gives each machine that is created an identity of its own, since one that replaces another has the same id.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import { defineProvider, isKnown } from "../lifecycle";
import { goingWithMachine } from "./replacement";

const inputs = z.object({
  node: z.object({ cluster: z.string(), name: z.string() }),
  machine: z.string(),
  /** New when the machine was deleted by hand and has been created again. */
  __mac: z.string().optional(),
});

const results = z.object({ instance: z.string(), mac: z.string().optional() });

export type InstanceInputs = z.output<typeof inputs>;
export type InstanceResults = z.output<typeof results>;

export const instanceProvider = goingWithMachine(
  defineProvider<InstanceInputs, InstanceResults>({
    inputs,
    results,
    apply: ({ __mac }) => Promise.resolve({ instance: randomUUID(), mac: __mac }),
    outdated: ({ mac }, { __mac }) => Boolean(mac && __mac) && isKnown(__mac) && mac !== __mac,
  }),
);
