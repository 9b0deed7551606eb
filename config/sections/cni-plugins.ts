import * as z from "zod";
import { bool, later, line, matching, option, optionalSection } from "../values";

const version = matching(/^v?\d+\.\d+\.\d+$/, "a version such as v1.8.0").transform((given) =>
  given.replace(/^v?/, "v"),
);

export const cniPlugins = optionalSection({
  enabled: option(
    bool.optional(),
    "free",
    "Whether to install them. By default, they are installed for an external runtime or a CNI other than flannel.",
  ),
  version: option(version.default("v1.8.0"), "free", "The version of containernetworking/plugins."),
  mirror: option(
    later(
      z.url({ protocol: /^https?$/, error: "must be an http or https URL; for a local folder, set folder instead" }),
    ).optional(),
    "free",
    "The URL of a mirror. It must serve `<mirror>/<version>/<archive>` and `<archive>.sha256`.",
  ),
  folder: option(
    line.optional(),
    "free",
    "A folder on your machine that has the archive and its `.sha256` file. The default is `artifacts.folder`.",
  ),
}).refine((given) => !(given.mirror && given.folder), "has both mirror and folder; remove one");
