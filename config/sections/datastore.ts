import * as z from "zod";
import { bool, choice, line, later, option, section } from "../values";

const type = choice(["etcd", "sqlite", "external"]);

const settings = section({
  type: option(
    type.optional(),
    "refused",
    "Embedded `etcd` (the default), `sqlite` for one server, or `external`. The only change allowed is from `sqlite` to `etcd`.",
  ),
  endpoint: option(later(line).optional(), "restarts", "The URL of an external datastore. Set it as a secret."),
  allowEvenServers: option(
    bool.default(false),
    "free",
    "Allows an even number of etcd servers, for example while you remove servers.",
  ),
})
  .transform((given) => ({
    ...given,
    type: given.type ?? (given.endpoint ? ("external" as const) : ("etcd" as const)),
  }))
  .refine((given) => (given.type === "external") === (given.endpoint !== undefined), {
    error: "must have an endpoint if its type is external, and no endpoint for other types",
  });

/** The section, or just its type. */
export const datastore = z
  .preprocess(
    (value: z.input<typeof settings> | z.input<typeof type>) =>
      typeof value === "string" && value ? { type: value } : value,
    settings,
  )
  .prefault({});
