import { dirname, join } from "node:path";
import type { Lab } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";

const VERSION = "v1.1.1";

// Few plugins, so that a journey does not spend its time on copying.
const PACK = `set -e
mkdir -p "$1/unpacked" && cd "$1"
dpkg-deb --extract "$2"/containernetworking-plugins_*.deb unpacked
tar -C unpacked/usr/lib/cni -cf - ./bridge ./host-local ./loopback ./portmap | gzip -1 >"$3"
sha256sum "$3" >"$3.sha256"
rm -r unpacked`;

/** Puts Debian's CNI plugins on the lab's mirror, laid out like their releases, and points the stack at them. */
export async function serveCniPlugins(lab: Lab): Promise<void> {
  const root = dirname(lab.mirrorDir);
  const archive = `cni-plugins-linux-amd64-${VERSION}.tgz`;
  const pack = lab.run("sh", "-c", PACK, "-", join(root, "cni", VERSION), join(root, "apt/container"), archive);
  await orThrow("packing the CNI plugins", pack);
  await lab.configure((config) => {
    config.cniPlugins = { version: VERSION, mirror: new URL("/cni", String(config.artifacts.mirror)).href };
  });
}
