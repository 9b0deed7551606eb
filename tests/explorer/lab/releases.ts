// The explorer's versions on the lab's mirror.
import { hash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Lab } from "../../lab/harness";
import { VERSIONS } from "../edits";

/** The instant k3s's releases differ only in the version that is stamped on them, so a copy is stamped anew. */
export async function publishVersions(lab: Lab): Promise<void> {
  const { current } = lab.versions;
  const folder = join(lab.mirrorDir, current);
  const built = await readFile(join(folder, "k3s"));
  for (const version of VERSIONS.filter((each) => each !== current)) {
    if (version.length !== current.length) throw new Error(`${version} does not fit in the place of ${current}.`);
    const binary = Buffer.from(built.toString("latin1").replaceAll(current, version), "latin1");
    for (const asset of await readdir(folder)) {
      let content: Buffer | string = asset === "k3s" ? binary : await readFile(join(folder, asset));
      if (asset.startsWith("sha256sum"))
        content = String(content).replace(hash("sha256", built), hash("sha256", binary));
      await lab.publish(version, asset, content);
    }
  }
}
