// The API server's audit log and OpenID Connect login.
import { readFileSync } from "node:fs";
import * as z from "zod";
import { localPath, pem } from "../local-path";
import { absolutePath, bool, integer, isMap, later, line, option, section } from "../values";
import { parseYaml } from "../yaml-file";

const rule = z.looseObject({ level: z.enum(["None", "Metadata", "Request", "RequestResponse"]) });

export interface PolicyArgs {
  apiVersion?: string;
  kind?: string;
  metadata?: object;
  omitStages?: readonly string[];
  omitManagedFields?: boolean;
  rules: readonly object[];
}

/** A Policy, or a file that holds one. The API server would not start with a broken one. */
const policy = z.preprocess(
  (given: string | PolicyArgs, context): unknown => {
    try {
      return typeof given === "string" ? parseYaml(readFileSync(localPath(given), "utf8"), { merge: false }) : given;
    } catch (error) {
      context.addIssue({ code: "custom", message: `cannot be read: ${(error as Error).message}` });
      return z.NEVER;
    }
  },
  z.looseObject({
    apiVersion: z.literal("audit.k8s.io/v1").default("audit.k8s.io/v1"),
    kind: z.literal("Policy").default("Policy"),
    rules: z.array(rule).min(1, "must have at least one rule"),
  }),
);

const settings = section({
  enabled: option(
    bool.default(true),
    "restarts",
    "Enables audit logging. Setting any other key under `audit` also enables it.",
  ),
  policy: option(
    policy.optional(),
    "restarts",
    "An audit Policy, or the path of a file that contains one. The default logs writes, but never the body of a Secret.",
  ),
  path: option(
    absolutePath.optional(),
    "restarts",
    "The path of the log file. The default is `server/logs/audit.log` under `dataDir`.",
  ),
  maxAge: option(integer(0, 36500).default(30), "restarts", "How many days to keep old logs."),
  maxBackups: option(integer(0, 10000).default(10), "restarts", "How many old logs to keep."),
  maxSize: option(integer(1, 100000).default(100), "restarts", "The size in megabytes at which the log is rotated."),
});

export const audit = z
  .preprocess(
    (value: z.input<typeof settings> | boolean) => (isMap(value) ? value : { enabled: value || false }),
    settings,
  )
  .prefault(false);

export const oidc = section(
  {
    issuerUrl: option(
      later(z.url({ protocol: /^https$/, error: "must be an https URL" })),
      "restarts",
      "The provider's URL, exactly as it appears in its tokens.",
    ),
    clientId: option(later(line), "restarts", "The client ID that tokens must be issued for."),
    usernameClaim: option(line.optional(), "restarts", "The claim that holds the user name. The default is `sub`."),
    usernamePrefix: option(line.optional(), "restarts", "A prefix for user names. Use `-` for no prefix."),
    groupsClaim: option(line.optional(), "restarts", "The claim that lists the user's groups."),
    groupsPrefix: option(line.optional(), "restarts", "A prefix for group names."),
    ca: option(
      pem.optional(),
      "restarts",
      "The provider's CA certificate, as PEM text or the path of a file on your machine.",
    ),
  },
  { clientSecret: "remove it, because the API server only verifies tokens" },
);
