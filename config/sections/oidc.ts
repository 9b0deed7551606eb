import * as z from "zod";
import { later, line, option, section } from "../values";
import { pem } from "./pem";

export const oidc = section(
  {
    issuerUrl: option(
      later(z.url({ protocol: /^https$/, error: "must be an https URL" })),
      "restarts",
      "The provider, exactly as its tokens name it.",
    ),
    clientId: option(later(line), "restarts", "The client that tokens must be issued for."),
    usernameClaim: option(line.optional(), "restarts", "The claim that names the user. Unset, it is `sub`."),
    usernamePrefix: option(line.optional(), "restarts", "Put before user names; `-` for nothing."),
    groupsClaim: option(line.optional(), "restarts", "The claim that lists the user's groups."),
    groupsPrefix: option(line.optional(), "restarts", "Put before group names."),
    ca: option(pem.optional(), "restarts", "The provider's CA: PEM text, or a file on the operator's machine."),
  },
  { clientSecret: "the API server only verifies tokens, and needs no secret" },
);
