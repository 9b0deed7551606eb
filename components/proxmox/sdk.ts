// The provider's SDK is an optional dependency. No exported type may name it, or users without it could not compile.
import * as pulumi from "@pulumi/pulumi";
import type * as proxmoxve from "@pulumi/proxmoxve";
import { createRequire } from "node:module";
import type { ProxmoxConfig } from "../../config/sections/proxmox-pools";
import { asSecret } from "../wiring";

export interface Guest {
  resource: pulumi.CustomResource;
  vmId: pulumi.Output<number>;
  mac: pulumi.Output<string | undefined>;
  /** The IPv4 addresses that Proxmox reports on the machine's first network device. */
  addresses: pulumi.Output<string[]>;
}

type Create<T> = (name: string, args: object, opts: pulumi.CustomResourceOptions) => T;

export interface ProxmoxApi {
  /** Gives the volume's id. */
  download: Create<pulumi.Output<string>>;
  container: Create<Guest>;
  vm: Create<Guest>;
}

function load(): typeof proxmoxve {
  try {
    return createRequire(__filename)("@pulumi/proxmoxve") as typeof proxmoxve;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw error;
    throw new pulumi.RunError(
      "Creating Proxmox machines needs one more package. Run:\n" +
        "  npm install @pulumi/proxmoxve@npm:@muhlba91/pulumi-proxmoxve@8.6.0",
    );
  }
}

/** The guest agent lists every link: also the loopback, which has a VIP that BGP announces, and those of pods. */
function addressesOf(mac: string | undefined, macs: string[] = [], byLink: string[][] = []): string[] {
  const own = mac ? byLink[macs.findIndex((other) => other.toLowerCase() === mac.toLowerCase())] : undefined;
  const links = own ? [own] : byLink.filter((addresses) => !addresses.includes("127.0.0.1"));
  return links.flat().filter((address) => !address.startsWith("169.254."));
}

export function proxmoxApi(name: string, config: ProxmoxConfig, parent: pulumi.Resource): ProxmoxApi {
  const sdk = load();
  const { endpoint, insecure, apiToken, username, password } = config;
  const login = apiToken ? { apiToken: asSecret(apiToken) } : { username, password: asSecret(password) };
  const provider = new sdk.Provider(name, { endpoint, insecure, ...login }, { parent });
  return {
    download: (id, args, opts) =>
      new sdk.download.File(id, args as proxmoxve.download.FileArgs, { ...opts, provider }).id,

    container(id, args, opts) {
      const resource = new sdk.ContainerLegacy(id, args as proxmoxve.ContainerLegacyArgs, { ...opts, provider });
      return {
        resource,
        vmId: resource.vmId,
        mac: resource.networkInterfaces.apply((links) => links?.[0]?.macAddress),
        addresses: resource.ipv4.apply((byLink?: Record<string, string>) => (byLink?.eth0 ? [byLink.eth0] : [])),
      };
    },

    vm(id, args, opts) {
      const resource = new sdk.VmLegacy(id, args as proxmoxve.VmLegacyArgs, { ...opts, provider });
      const mac = resource.networkDevices.apply((links?: { macAddress?: string }[]) => links?.[0]?.macAddress);
      const reported = pulumi.all([mac, resource.macAddresses, resource.ipv4Addresses]);
      return { resource, vmId: resource.vmId, mac, addresses: reported.apply((known) => addressesOf(...known)) };
    },
  };
}
