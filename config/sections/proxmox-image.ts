// What can be told from an image's name.
import type { Placement } from "./proxmox";
import { DISTRIBUTIONS } from "./proxmox";

export const isUrl = (image: string): boolean => /^https?:\/\//i.test(image);

export function fileNameOf(image: string): string {
  return image.replace(/[?#].*/, "").replace(/.*\//, "");
}

export const IMAGE_ENDINGS = { container: /\.tar\.(gz|xz|zst)$/, vm: /\.(qcow2|raw|vmdk|img)$/ };

export function distributionOf({ distribution, image = "" }: Placement): Placement["distribution"] {
  const name = fileNameOf(image)
    .toLowerCase()
    .replace(/^(alma|rocky)/, "centos");
  return distribution ?? DISTRIBUTIONS.find((known) => name.startsWith(known));
}
