// The datastore and its scheduled snapshots.
import * as z from "zod";
import {
  absolutePath,
  bool,
  choice,
  integer,
  later,
  line,
  matching,
  option,
  optionalSection,
  secret,
  section,
} from "../values";

const type = choice(["etcd", "sqlite", "external"]);

/** k3s reads a PostgreSQL URL as Go does, and quotes one that it cannot read in its log, password and all. */
function isReadable(url: string): boolean {
  const authority = /^postgres(?:ql)?:\/\/([^/?#]*)/.exec(url)?.[1] ?? "";
  const at = authority.lastIndexOf("@");
  const [login, host] = [authority.slice(0, at + 1), authority.slice(at + 1)];
  const port = /:([^:\]]*)$/.exec(host)?.[1] ?? "";
  return /^([\w.:~!$&'()*+,;=@-]|%[\da-f]{2})*$/i.test(login) && /^\d*$/.test(port);
}

const endpoint = line.refine(
  isReadable,
  "is not a URL that k3s can read; percent-encode the special characters of its password, such as %2F for /",
);

const settings = section({
  type: option(
    type.optional(),
    "refused",
    "Embedded `etcd` (the default), `sqlite` for one server, or `external`. The only change allowed is from `sqlite` to `etcd`.",
  ),
  endpoint: option(later(endpoint).optional(), "restarts", "The URL of an external datastore. Set it as a secret."),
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

const s3 = section({
  bucket: option(line, "restarts", "The name of the S3 bucket."),
  endpoint: option(line.optional(), "restarts", "The S3 host, if it is not Amazon's."),
  region: option(line.optional(), "restarts", "The bucket's region."),
  folder: option(line.optional(), "restarts", "A folder in the bucket."),
  accessKey: option(secret.optional(), "restarts", "The access key. Set it as a secret."),
  secretKey: option(secret.optional(), "restarts", "The secret key. Set it as a secret."),
});

export const backup = optionalSection({
  schedule: option(
    matching(/^(@\w+( \S+)?|\S+( +\S+){4})$/, 'a cron schedule such as "0 */12 * * *"').optional(),
    "restarts",
    "The cron schedule on which each server takes an etcd snapshot. k3s's default is every 12 hours.",
  ),
  retention: option(
    integer(1, 10_000).optional(),
    "restarts",
    "How many scheduled snapshots to keep. k3s's default is 5.",
  ),
  compress: option(bool.optional(), "restarts", "Compresses snapshots."),
  directory: option(absolutePath.optional(), "restarts", "The directory where servers keep snapshots. It must exist."),
  s3: option(s3.optional(), "restarts", "Also uploads each snapshot to S3."),
});
