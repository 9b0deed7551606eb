// A Debian package that the lab's mirror can offer in a newer version, for `patch` to find.
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Lab } from "../../lab/harness";
import { eachNode } from "./cluster";

export const PACKAGE = "lab-daemon";
/** A conffile, whose content differs in each version. */
export const PACKAGE_CONFIG = `/etc/${PACKAGE}.conf`;

const REPOSITORY = "updates";

/** With `needsReboot`, its installation leaves the mark that a new libc or kernel does. */
export async function publishPackage(lab: Lab, version: string, { needsReboot = false } = {}) {
  const [source, repository] = [
    await mkdtemp(join(lab.scratch, "deb-")),
    join(dirname(lab.mirrorDir), "apt", REPOSITORY),
  ];
  const files = {
    "DEBIAN/control": `Package: ${PACKAGE}\nVersion: ${version}\nArchitecture: all\nMaintainer: lab\nDescription: for tests\n`,
    "DEBIAN/conffiles": `${PACKAGE_CONFIG}\n`,
    "DEBIAN/postinst": `#!/bin/sh\n${needsReboot ? "touch /run/reboot-required" : ":"}\n`,
    [PACKAGE_CONFIG]: `version = ${version}\n`,
  };
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(source, path)), { recursive: true });
    await writeFile(join(source, path), text, { mode: path.endsWith("postinst") ? 0o755 : 0o644 });
  }
  await mkdir(repository, { recursive: true });
  const build = `chmod 755 "$0" && dpkg-deb --build "$0" . && apt-ftparchive packages . >Packages &&
rm -f Release && apt-ftparchive release . >"$0/Release" && mv "$0/Release" .`;
  await promisify(execFile)("sh", ["-c", build, source], { cwd: repository });
}

/** Gives these nodes version 1.0, and its repository. Call it before a snapshot that `destroy` is compared with. */
export async function installPackage(lab: Lab, nodes = lab.nodes) {
  await publishPackage(lab, "1.0");
  const install = `sed -E 's#/apt/[a-z]+#/apt/${REPOSITORY}#' /etc/apt/sources.list >/etc/apt/sources.list.d/${REPOSITORY}.list &&
apt-get -qq update && apt-get -qqy install ${PACKAGE}`;
  await eachNode(nodes, (node) => lab.exec(node, install));
}
