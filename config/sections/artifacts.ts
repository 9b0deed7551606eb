import * as z from "zod";
import { bool, later, line, option, optionalSection } from "../values";

export const artifacts = optionalSection({
  mirror: option(
    later(
      z.url({ protocol: /^https?$/, error: "must be an http or https URL; a local folder goes in folder" }),
    ).optional(),
    "free",
    "A URL laid out like k3s's release downloads: `<mirror>/<version>/<asset>`.",
  ),
  folder: option(
    line.optional(),
    "free",
    "A folder on the operator's machine with the release's files and checksums, directly or under `<version>/`.",
  ),
  fetchOnNodes: option(bool.default(false), "free", "Has each node download for itself, with curl or wget."),
  airgapImages: option(bool.default(false), "restarts", "Also puts the release's image archive on every node."),
}).refine((given) => !(given.mirror && given.folder), "takes mirror or folder, not both");
