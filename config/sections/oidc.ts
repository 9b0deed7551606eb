import * as z from "zod";
import { later, line, option, section } from "../values";
import { pem } from "./pem";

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
