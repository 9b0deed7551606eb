import { bool, line, option, section } from "../values";
import { domainName, switchable } from "./addon-options";
import { seconds } from "./upgrade";

export const verify = switchable(
  section({
    afterUp: option(bool.default(true), "free", "`false` keeps these settings for `k3s-pulumi verify` alone."),
    image: option(
      line.optional(),
      "free",
      "The busybox image of the test pods. By default, it is the one that k3s ships.",
    ),
    lookup: option(domainName.optional(), "free", "An outside name that pods must be able to resolve."),
    timeout: option(seconds.default(180), "free", "For how many seconds `up` repeats the checks while one fails."),
  }),
);
