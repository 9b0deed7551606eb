import * as z from "zod";
import { absolutePath, bool, line, listOf, mapOf, matching, option, optionalSection, secret, section } from "../values";
import { pem } from "../local-path";

const registry = matching(
  /^(\*|([a-z0-9][\w.-]*|\[[\da-f:]+\])(:\d+)?)$/i,
  'a registry such as docker.io or registry.example.com:5000, without https://, or "*"',
);

const endpoints = listOf(
  line.refine(
    (url) => /^(https?:\/\/)?[^\s/:][^\s]*$/.test(url) && URL.canParse(url.includes("://") ? url : `https://${url}`),
    "must be a URL such as https://mirror.example.com",
  ),
);

const mirrorSettings = section({
  endpoint: option(
    endpoints.optional(),
    "restarts",
    "The mirror URLs. They are tried in order, before the registry itself.",
  ),
  rewrite: option(
    mapOf(line, line).optional(),
    "restarts",
    "Rewrites image names: a map from regular expressions to replacements.",
  ),
});

/** The settings, or just the endpoints. */
const mirror = z.preprocess(
  (value: z.input<typeof mirrorSettings> | string | readonly string[]) =>
    (typeof value === "string" && value) || Array.isArray(value) ? { endpoint: value } : value,
  mirrorSettings,
);

const auth = section({
  username: option(secret.optional(), "restarts", "The user name."),
  password: option(secret.optional(), "restarts", "The password. Set it as a secret."),
  auth: option(secret.optional(), "restarts", "The user name and password together, as base64 of `user:password`."),
  identity_token: option(secret.optional(), "restarts", "An identity token, which is exchanged for an access token."),
}).refine((given) => !given.username === !given.password, "needs both username and password, or neither");

const tls = section({
  ca: option(
    pem.optional(),
    "restarts",
    "The CA certificate to trust, as PEM text or the path of a file on your machine.",
  ),
  cert: option(pem.optional(), "restarts", "A client certificate, as PEM text or a path."),
  key: option(pem.optional(), "restarts", "The client certificate's key, as PEM text or a path."),
  ca_file: option(
    absolutePath.optional(),
    "restarts",
    "The path of a CA certificate that is already on the nodes, instead of `ca`.",
  ),
  cert_file: option(
    absolutePath.optional(),
    "restarts",
    "The path of a certificate that is already on the nodes, instead of `cert`.",
  ),
  key_file: option(
    absolutePath.optional(),
    "restarts",
    "The path of a key that is already on the nodes, instead of `key`.",
  ),
  insecure_skip_verify: option(bool.optional(), "restarts", "Skips verification of the registry's certificate."),
})
  .refine((given) => !(given.cert ?? given.cert_file) === !(given.key ?? given.key_file), {
    error: "needs both a client certificate and its key, or neither",
  })
  .refine(
    (given) => !((given.ca && given.ca_file) || (given.cert && given.cert_file) || (given.key && given.key_file)),
    {
      error: "has both ca and ca_file, cert and cert_file, or key and key_file; remove one of the pair",
    },
  );

const access = section(
  {
    auth: option(auth.optional(), "restarts", "The registry credentials."),
    tls: option(tls.optional(), "restarts", "The TLS settings."),
  },
  { username: "put it under auth", password: "put it under auth", ca: "put it under tls" },
);

export const registries = optionalSection({
  mirrors: option(
    mapOf(registry, mirror).default({}),
    "restarts",
    "Mirrors, by the name of the registry that they mirror.",
  ),
  configs: option(
    mapOf(registry, access).default({}),
    "restarts",
    "Credentials and TLS settings, by the name of the registry or mirror.",
  ),
});
