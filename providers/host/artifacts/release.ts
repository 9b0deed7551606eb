// Which files of a k3s release a machine needs, and their checksums.
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { localPath } from "../../../config/local-path";
import { Failure } from "../../common/report";
import { isUrl, readText } from "./download";

export const source = z.object({
  mirror: z.string().optional(),
  folder: z.string().optional(),
  fetchOnNodes: z.boolean().optional(),
});

const asset = z.object({ name: z.string(), sha256: z.string() });
export const release = z.object({ binary: asset, images: asset.optional() });

export type Source = z.output<typeof source>;
export type Asset = z.output<typeof asset>;
export type Release = z.output<typeof release>;

const UPSTREAM = "https://github.com/k3s-io/k3s/releases/download";

/** k3s's names for a machine's `uname -m`. */
export function architectureOf(machine: string): { binary: string; suffix: string } | undefined {
  if (["x86_64", "amd64"].includes(machine)) return { binary: "k3s", suffix: "amd64" };
  if (["aarch64", "arm64"].includes(machine)) return { binary: "k3s-arm64", suffix: "arm64" };
  return machine.startsWith("arm") ? { binary: "k3s-armhf", suffix: "arm" } : undefined;
}

export function locate({ mirror = UPSTREAM, folder }: Source, version: string, name: string): string {
  if (!folder) return `${mirror.replace(/\/+$/, "")}/${encodeURIComponent(version)}/${name}`;
  const versioned = join(localPath(folder), version);
  return join(existsSync(versioned) ? versioned : localPath(folder), name);
}

export function parseChecksums(text: string): Asset[] {
  const entries = text.matchAll(/([0-9a-f]{64}) [ *](?:\S*\/)?(\S+)/g);
  return [...entries].map(([, sha256 = "", name = ""]) => ({ name, sha256 }));
}

const lists = new Map<string, Promise<Asset[]>>();

export async function resolveRelease(
  from: Source,
  version: string,
  machine: string,
  withImages: boolean,
): Promise<Release> {
  const architecture = architectureOf(machine);
  if (!architecture) throw new Failure(`k3s has no release for ${machine}; it runs on amd64, arm64 and armhf.`);
  const location = locate(from, version, `sha256sum-${architecture.suffix}.txt`);
  const list = lists.get(location) ?? readText(location).then(parseChecksums);
  lists.set(location, list);
  const assets = await list;

  const pick = (...names: string[]): Asset => {
    const present = names.filter((name) => isUrl(location) || existsSync(locate(from, version, name)));
    const [found] = present.flatMap((name) => assets.filter((listed) => listed.name === name));
    if (found) return found;
    const cause = present.length > 0 ? `is not listed in ${location}` : `is not in ${locate(from, version, "")}`;
    throw new Failure(`${names[0]} ${cause}. Check the version and k3s:artifacts.`);
  };
  const archives = [".tar.zst", ".tar.gz", ".tar"].map((type) => `k3s-airgap-images-${architecture.suffix}${type}`);
  return { binary: pick(architecture.binary), images: withImages ? pick(...archives) : undefined };
}
