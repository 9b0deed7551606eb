import * as z from "zod";
import { bool, later, line, listOf, matching, option, optionalSection, text } from "../values";

// The message leaves the value out, because it may hold a password.
const url = later(
  line
    .transform((given) => (given.includes("://") ? given.trim() : `http://${given.trim()}`))
    .pipe(z.url({ protocol: /^(https?|socks5h?)$/, error: "must be a URL such as http://proxy.example.com:3128" })),
);

const exceptions = listOf(text)
  .transform((items) => items.flatMap((item) => item.split(/[\s,]+/)).filter(Boolean))
  .pipe(z.array(matching(/^[\w.:*/[\]-]+$/, "a host name, a domain, an address or a range")));

export const proxy = optionalSection({
  http: option(url.optional(), "restarts", "The proxy for plain HTTP, and for HTTPS unless `https` is set."),
  https: option(url.optional(), "restarts", "The proxy for HTTPS."),
  noProxy: option(
    exceptions.default([]),
    "restarts",
    "More destinations for `NO_PROXY`. It always has the private ranges, the nodes, and the cluster's ranges and domain.",
  ),
  containerdOnly: option(bool.default(false), "restarts", "Uses the proxy only to pull images."),
});
