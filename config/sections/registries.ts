import * as z from "zod";
import { absolutePath, bool, line, listOf, mapOf, matching, option, optionalSection, secret, section } from "../values";
import { pem } from "./pem";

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
  endpoint: option(endpoints.optional(), "restarts", "URLs to try in order, before the registry itself."),
  rewrite: option(mapOf(line, line).optional(), "restarts", "Regular expressions for image names, with replacements."),
});

/** The settings, or just the endpoints. */
const mirror = z.preprocess(
  (value: z.input<typeof mirrorSettings> | string | string[]) =>
    (typeof value === "string" && value) || Array.isArray(value) ? { endpoint: value } : value,
  mirrorSettings,
);

const auth = section({
  username: option(secret.optional(), "restarts", "The user."),
  password: option(secret.optional(), "restarts", "The password. Set it as a secret."),
  auth: option(secret.optional(), "restarts", "Both together, as base64 of `user:password`."),
  identity_token: option(secret.optional(), "restarts", "A token to trade for access."),
}).refine((given) => !given.username === !given.password, "needs both username and password, or neither");

const tls = section({
  ca: option(pem.optional(), "restarts", "The CA to trust: PEM text, or a file on the operator's machine."),
  cert: option(pem.optional(), "restarts", "A client certificate, given like `ca`."),
  key: option(pem.optional(), "restarts", "Its key, given like `ca`."),
  ca_file: option(absolutePath.optional(), "restarts", "Instead of `ca`, a file that is already on the nodes."),
  cert_file: option(absolutePath.optional(), "restarts", "Instead of `cert`, a file that is already on the nodes."),
  key_file: option(absolutePath.optional(), "restarts", "Instead of `key`, a file that is already on the nodes."),
  insecure_skip_verify: option(bool.optional(), "restarts", "Accepts any certificate."),
})
  .refine((given) => !(given.cert ?? given.cert_file) === !(given.key ?? given.key_file), {
    error: "needs both a client certificate and its key, or neither",
  })
  .refine(
    (given) => !((given.ca && given.ca_file) || (given.cert && given.cert_file) || (given.key && given.key_file)),
    {
      error: "takes each of ca, cert and key either itself or as its _file, not both",
    },
  );

const access = section(
  {
    auth: option(auth.optional(), "restarts", "How to log in."),
    tls: option(tls.optional(), "restarts", "Certificates."),
  },
  { username: "put it under auth", password: "put it under auth", ca: "put it under tls" },
);

export const registries = optionalSection({
  mirrors: option(mapOf(registry, mirror).default({}), "restarts", "Mirrors, by the registry that they stand for."),
  configs: option(mapOf(registry, access).default({}), "restarts", "Logins and certificates, by registry or mirror."),
});
