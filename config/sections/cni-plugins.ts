import * as z from "zod";
import { bool, later, line, matching, option, optionalSection } from "../values";

const version = matching(/^v?\d+\.\d+\.\d+$/, "a release such as v1.8.0").transform((given) =>
  given.replace(/^v?/, "v"),
);

export const cniPlugins = optionalSection({
  enabled: option(bool.optional(), "free", "Unset, they are installed for an external runtime or a CNI but flannel."),
  version: option(version.default("v1.8.0"), "free", "The release of containernetworking/plugins."),
  mirror: option(
    later(
      z.url({ protocol: /^https?$/, error: "must be an http or https URL; a local folder goes in folder" }),
    ).optional(),
    "free",
    "A URL laid out like the release downloads: `<mirror>/<version>/<archive>`, with `<archive>.sha256` beside it.",
  ),
  folder: option(
    line.optional(),
    "free",
    "A folder on the operator's machine with those two files. Unset, it is `artifacts.folder` if there is one.",
  ),
}).refine((given) => !(given.mirror && given.folder), "takes mirror or folder, not both");
