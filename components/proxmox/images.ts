import type * as proxmoxve from "@pulumi/proxmoxve";
import * as pulumi from "@pulumi/pulumi";
import type { Placement } from "../../config/sections/proxmox";
import { fileNameOf, isUrl } from "../../config/sections/proxmox";
import { fingerprint } from "../../providers/common/fingerprint";
import type { Image } from "./machine-args";
import type { ProxmoxApi } from "./sdk";

/** Gives a machine's image as a volume, downloading each URL once for each hypervisor. */
export function imageSource(name: string, api: ProxmoxApi, parent: pulumi.Resource): (placement: Placement) => Image {
  const downloads = new Map<string, Image>();
  return ({ create, hypervisor, image, imageChecksum, imageStorage = "local" }) => {
    if (image === undefined || !isUrl(image)) return image;
    // Part of the file's name too, so that it is this download's alone even on shared storage.
    const mark = fingerprint([
      pulumi.getProject(),
      pulumi.getStack(),
      name,
      hypervisor,
      imageStorage,
      image,
      imageChecksum,
    ]).slice(0, 8);
    // Proxmox imports by the ending, and the cloud images that end in .img are qcow2.
    const file = fileNameOf(image)
      .replace(/[^\w.+-]/g, "_")
      .replace(/\.img$/, ".qcow2");
    const args = {
      nodeName: hypervisor,
      datastoreId: imageStorage,
      contentType: create === "vm" ? "import" : "vztmpl",
      url: URL.parse(image)?.password ? pulumi.secret(image) : image,
      fileName: `k3s-${mark}-${file}`,
      checksum: imageChecksum?.toLowerCase(),
      checksumAlgorithm: imageChecksum && `sha${imageChecksum.length * 4}`,
      // Or a URL that names the latest build would be downloaded again with each new one.
      overwrite: false,
      overwriteUnmanaged: true,
    } satisfies proxmoxve.download.FileArgs;
    if (!downloads.has(mark)) downloads.set(mark, api.download(`${name}-${hypervisor}-${mark}`, args, { parent }));
    return downloads.get(mark);
  };
}
