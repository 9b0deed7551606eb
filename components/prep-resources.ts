import * as pulumi from "@pulumi/pulumi";
import { readFileSync } from "node:fs";
import { apiPortOf } from "../config/cluster";
import { DEFAULT_DATA_DIRECTORY } from "../config/k3s-conventions";
import { originOfItem } from "../config/layers";
import { localPath } from "../config/local-path";
import type { NodePlan } from "../config/needs/needs";
import type { Mount } from "../config/sections/mounts";
import type { PrepFile } from "../config/sections/prep";
import { isHostWide, onlyKeys, sysctlsOf } from "../config/sysctls";
import { sha256 } from "../providers/common/fingerprint";
import type { SysctlsInputs } from "../providers/host/prep/sysctls";
import type { Inputs } from "../providers/pulumi/resource";
import { K3sResource } from "../providers/pulumi/resource";
import type { RcLocalInputs } from "../providers/resources/rc-local";
import type { SwapInputs } from "../providers/resources/swap";
import type { SystemArgs } from "../providers/resources/system";
import { optionalParts } from "./optional-parts";
import { sharesManagedKernel } from "./proxmox";
import type { NodeWiring } from "./wiring";

export interface Prepared {
  /** The last resources, which the install waits for. */
  resources: pulumi.Resource[];
  /** Values whose change must restart k3s, such as a file's hash. The hash of a secret is itself a Pulumi secret. */
  restartOn: Record<string, pulumi.Input<string>>;
}

interface LoadedFile extends Pick<PrepFile, "path" | "restarts"> {
  mode: string;
  base64: pulumi.Output<string>;
  hash: pulumi.Output<string>;
}

const warnedOf = new WeakSet<PrepFile>();

/** Only a warning: Pulumi does not say which value of a config key is the secure one, and a new mode is an update. */
async function warnIfExposed(file: PrepFile, content: unknown): Promise<void> {
  if (file.secret || file.mode || file.source || warnedOf.has(file)) return;
  warnedOf.add(file);
  if (!(await pulumi.isSecret(pulumi.output(content)))) return;
  await pulumi.log.warn(
    `${file.path} may hold a secret, and every user of a node can read it. ` +
      'In prep.files, give it `secret: true`, or `mode: "0644"` if it is public.',
  );
}

function load(file: PrepFile, { plan, secretIfFrom }: NodeWiring): LoadedFile {
  const { path, content = "", source, mode, secret, restarts } = file;
  const [key] = originOfItem(plan.node, "files", file);
  void warnIfExposed(file, secretIfFrom(content, String(key)));
  const inline = source === undefined;
  const given = inline
    ? pulumi
        .output(secretIfFrom(content, "prep", "nodes", String(key)))
        .apply((text) => Buffer.from(text).toString("base64"))
    : pulumi.output(readFileSync(localPath(source), "base64"));
  const base64 = secret ? pulumi.secret(given) : given;
  const hash = base64.apply((bytes) => sha256(Buffer.from(bytes, "base64")));
  return { path, mode: mode ?? (secret ? "0600" : "0644"), restarts, base64, hash };
}

const unlessEmpty = <T>(list: T[] = []): T[] | undefined => (list.length > 0 ? list : undefined);

/** Sorted, so that moving an entry to a group changes no input. */
function mountInputs(mounts: Mount[]): Mount[] {
  return mounts
    .map(({ options, format, ...mount }) => ({ ...mount, options: unlessEmpty(options), format: format || undefined }))
    .sort((a, b) => (a.path < b.path ? -1 : 1));
}

function firewallOf({ cluster, node, needs }: NodePlan): SystemArgs["firewall"] {
  if (node.prep.firewall === "keep") return undefined;
  const ports = needs.ports.map(({ port, protocol }) => `${port}/${protocol}`);
  const isApi = (port: string): boolean => node.role === "server" && port === `${apiPortOf(cluster)}/tcp`;
  return {
    open: unlessEmpty(ports.filter(isApi)),
    internal: ports.filter((port) => !isApi(port)),
    sources: unlessEmpty(node.prep.firewallSources),
    trusted: [...cluster.network.podCidr, ...cluster.network.serviceCidr],
  };
}

function systemInputs({ plan, target, peers, outlook }: NodeWiring, files: LoadedFile[]): Inputs<SystemArgs> {
  const { cluster, needs } = plan;
  const { prep } = plan.node;
  const modules = sharesManagedKernel(plan) ? [] : needs.modules;
  const byPath = <T>(value: (file: LoadedFile) => T): Record<string, T> | undefined =>
    unlessEmpty(files) && Object.fromEntries(files.map((file) => [file.path, value(file)]));
  return {
    node: target,
    dataDir: cluster.dataDir === DEFAULT_DATA_DIRECTORY ? undefined : cluster.dataDir,
    packages: unlessEmpty(prep.packages),
    modules: unlessEmpty(modules.filter((name) => prep.modules.includes(name))),
    supportPackages: unlessEmpty(needs.packages),
    supportModules: unlessEmpty(modules.filter((name) => !prep.modules.includes(name))),
    files: byPath(({ hash, mode }) => ({ sha256: hash, mode })),
    mounts: unlessEmpty(mountInputs(prep.mounts)),
    services: unlessEmpty(prep.services),
    timezone: prep.timezone,
    ntp: unlessEmpty(prep.ntp),
    iptables: prep.iptables,
    firewall: firewallOf(plan),
    links: needs.links,
    reboot: prep.reboot === "unjoined" ? undefined : prep.reboot,
    __contents: byPath(({ base64 }) => base64),
    __peers: peers,
    __outlook: outlook,
  };
}

export function prepareMachine(wiring: NodeWiring, opts: pulumi.CustomResourceOptions): Prepared {
  const { name, plan, target: node } = wiring;
  const { prep } = plan.node;
  const files = prep.files.map((file) => load(file, wiring));
  const values = onlyKeys(sysctlsOf(plan.cluster, plan.node), (key) => !sharesManagedKernel(plan) || !isHostWide(key));
  const after = (dependsOn: pulumi.Resource[]): pulumi.CustomResourceOptions =>
    pulumi.mergeOptions(opts, { dependsOn });

  const hasSwap = optionalParts(plan.cluster, plan.node).swap;
  // System may reboot the machine, so nothing runs beside it. It also loads the modules that some sysctls come with.
  const early = [
    new K3sResource<RcLocalInputs>("RcLocal", name, { node }, opts),
    ...(hasSwap ? [new K3sResource<SwapInputs>("Swap", name, { node }, opts)] : []),
  ];
  const system = new K3sResource<SystemArgs>("System", name, systemInputs(wiring, files), after(early));
  const sysctls = new K3sResource<SysctlsInputs>("Sysctls", name, { node, ...values }, after([system]));

  const restartOn = Object.fromEntries(files.filter((file) => file.restarts).map(({ path, hash }) => [path, hash]));
  return {
    resources: [sysctls],
    restartOn: { ...restartOn, ...(prep.iptables && { iptables: prep.iptables }) },
  };
}
