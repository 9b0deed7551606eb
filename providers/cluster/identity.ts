// The cluster's id and generated token, saved before anything uses them.
import { randomBytes } from "node:crypto";
import * as z from "zod";
import { defineProvider } from "../lifecycle";

const inputs = z.object({ name: z.string() });
const results = z.object({ cluster: z.string(), token: z.string() });

export type IdentityInputs = z.output<typeof inputs>;
export type IdentityResults = z.output<typeof results>;

export const identityProvider = defineProvider<IdentityInputs, IdentityResults>({
  inputs,
  results,
  apply: (_inputs, previous) =>
    Promise.resolve({
      cluster: previous?.cluster ?? randomBytes(6).toString("hex"),
      token: previous?.token ?? randomBytes(24).toString("hex"),
    }),
});
