// Where k3s and the CNI plugins are downloaded from.
import * as z from "zod";
import { bool, later, line, matching, option, optionalSection } from "../values";

const mirror = later(
  z.url({ protocol: /^https?$/, error: "must be an http or https URL; for a local folder, set folder instead" }),
).optional();

export const artifacts = optionalSection({
  mirror: option(mirror, "free", "The URL of a mirror of k3s's downloads. It must serve `<mirror>/<version>/<asset>`."),
  folder: option(
    line.optional(),
    "free",
    "A folder on your machine that has k3s's files and checksums, directly or under `<version>/`.",
  ),
  fetchOnNodes: option(bool.default(false), "free", "Makes each node download k3s itself, with curl or wget."),
  airgapImages: option(bool.default(false), "restarts", "Also copies k3s's airgap image archive to every node."),
}).refine((given) => !(given.mirror && given.folder), "has both mirror and folder; remove one");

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
    mirror,
    "free",
    "The URL of a mirror. It must serve `<mirror>/<version>/<archive>` and `<archive>.sha256`.",
  ),
  folder: option(
    line.optional(),
    "free",
    "A folder on your machine that has the archive and its `.sha256` file. The default is `artifacts.folder`.",
  ),
}).refine((given) => !(given.mirror && given.folder), "has both mirror and folder; remove one");
