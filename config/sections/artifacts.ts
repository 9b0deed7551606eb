import * as z from "zod";
import { bool, later, line, option, optionalSection } from "../values";

export const artifacts = optionalSection({
  mirror: option(
    later(
      z.url({ protocol: /^https?$/, error: "must be an http or https URL; for a local folder, set folder instead" }),
    ).optional(),
    "free",
    "The URL of a mirror of k3s's downloads. It must serve `<mirror>/<version>/<asset>`.",
  ),
  folder: option(
    line.optional(),
    "free",
    "A folder on your machine that has k3s's files and checksums, directly or under `<version>/`.",
  ),
  fetchOnNodes: option(bool.default(false), "free", "Makes each node download k3s itself, with curl or wget."),
  airgapImages: option(bool.default(false), "restarts", "Also copies k3s's airgap image archive to every node."),
}).refine((given) => !(given.mirror && given.folder), "has both mirror and folder; remove one");
