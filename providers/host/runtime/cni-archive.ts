// A release of the standard CNI plugins, verified and unpacked on the user's machine. Nodes then need no tar.
import { mkdtempSync, rmSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sha256 } from "../../common/fingerprint";
import { Failure, messageOf } from "../../common/report";
import { readText, verifiedFile } from "../artifacts/download";
import type { Source } from "../artifacts/release";
import { architectureOf, locate } from "../artifacts/release";

const UPSTREAM = "https://github.com/containernetworking/plugins/releases/download";

export interface Plugin {
  name: string;
  sha256: string;
  /** On the user's machine. */
  location: string;
}

async function unpack(location: string): Promise<Plugin[]> {
  const checksum = /\b[0-9a-f]{64}\b/.exec(await readText(`${location}.sha256`))?.[0];
  if (!checksum) throw new Failure("Their .sha256 file holds no checksum. Check k3s:artifacts.");
  const [archive, { extract }] = await Promise.all([verifiedFile(location, checksum), import("tar")]);
  const folder = mkdtempSync(join(tmpdir(), "k3s-pulumi-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  // Plugins have lower-case names, unlike the licence and the README beside them.
  const filter = (path: string): boolean => /^(\.\/)?[a-z][a-z0-9-]*$/.test(path);
  await extract({ file: archive, cwd: folder, filter, strict: true, preserveOwner: false });

  const plugins: Plugin[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isFile()) plugins.push({ name: entry.name, sha256: sha256(await readFile(path)), location: path });
  }
  if (plugins.length === 0) throw new Failure("Their archive has no plugins at its top level. Check k3s:artifacts.");
  return plugins;
}

const unpacked = new Map<string, Promise<Plugin[]>>();

/** The plugins for a machine's `uname -m`. However many nodes ask, each archive is handled once. */
export function cniPluginsFor(
  { mirror = UPSTREAM, folder }: Source,
  version: string,
  machine: string,
): Promise<Plugin[]> {
  const archive = `cni-plugins-linux-${architectureOf(machine)?.suffix ?? machine}-${version}.tgz`;
  const location = locate({ mirror, folder }, version, archive);
  const plugins =
    unpacked.get(location) ??
    unpack(location).catch((error) => {
      const cause = messageOf(error).replace("k3s:artifacts", "k3s:cniPlugins");
      throw new Failure(`The CNI plugins (${archive}) are not available. ${cause}`);
    });
  unpacked.set(location, plugins);
  return plugins;
}
