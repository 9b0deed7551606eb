// k3s releases, as a mirror serves them. A binary is one line that names its version.
import { hash } from "node:crypto";

const BINARIES: Record<string, string> = { amd64: "k3s", arm64: "k3s-arm64", arm: "k3s-armhf" };

export const binaryOf = (version: string, name = "k3s"): string => `\x7fELF ${name} ${version}\n`;

export function versionOfBinary(content: string): string | undefined {
  return content.startsWith("\x7fELF k3s") ? content.trim().split(" ")[2] : undefined;
}

export class Releases {
  /** Versions that the mirror answers with 404. */
  readonly missing = new Set<string>();

  /** What is at a URL that ends in `<version>/<asset>`; nothing for a 404. */
  get(url: string): string | undefined {
    const [version = "", name = ""] = url.split("/").slice(-2).map(decodeURIComponent);
    if (!/^v1\.\d+\.\d+.*\+k3s\d+$/.test(version) || this.missing.has(version)) return undefined;
    const architecture = /^sha256sum-(\w+)\.txt$/.exec(name)?.[1];
    if (architecture) return this.#checksums(url.slice(0, url.lastIndexOf("/")), architecture);
    if (Object.values(BINARIES).includes(name)) return binaryOf(version, name);
    return name.startsWith("k3s-airgap-images-") ? `${name} of ${version}\n` : undefined;
  }

  #checksums(folder: string, architecture: string): string {
    const names = [`k3s-airgap-images-${architecture}.tar.zst`, BINARIES[architecture]];
    return names.map((name) => `${hash("sha256", this.get(`${folder}/${name}`) ?? "")}  ${name}\n`).join("");
  }
}
