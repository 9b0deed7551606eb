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
  /** The first IPv4 address that Proxmox reports. */
  address: pulumi.Output<string | undefined>;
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
        address: resource.ipv4.apply((byLink: Record<string, string> | undefined) => byLink?.eth0),
      };
    },

    vm(id, args, opts) {
      const resource = new sdk.VmLegacy(id, args as proxmoxve.VmLegacyArgs, { ...opts, provider });
      return {
        resource,
        vmId: resource.vmId,
        mac: resource.networkDevices.apply((links?: { macAddress?: string }[]) => links?.[0]?.macAddress),
        address: resource.ipv4Addresses.apply((byLink?: string[][]) =>
          byLink?.flat().find((address) => !/^(127|169\.254)\./.test(address)),
        ),
      };
    },
  };
}
