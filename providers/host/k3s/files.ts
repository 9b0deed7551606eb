// Everything that an install puts on a node, as ledger items.
import { stringify } from "yaml";
import { mergeFlags } from "../../../config/flags";
import { fingerprint } from "../../common/fingerprint";
import { directory } from "../../ledger/directory";
import { copiedFile, file, HEADER, symlink } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import type { Facts } from "../../ssh/facts";
import type { Release } from "../artifacts/release";
import { stagedPath } from "../artifacts/stage";
import type { Claim } from "../claim/claim";
import { servicesOf } from "../os/services";
import type { FlagValues } from "./host-flags";
import { CONFIG_DIRECTORY, CONFIG_FILE, DROP_INS, imagesPath, pathsOf, serviceOf } from "./paths";
import type { InstallInputs } from "./settings";
import { dataDirOf } from "./settings";
import type { Join } from "./state";

/** k3s reads YAML 1.1, where a bare 0644 or `no` is not text, so every string is quoted. */
export function renderConfig(flags: FlagValues): string {
  const options = {
    defaultStringType: "QUOTE_DOUBLE",
    defaultKeyType: "PLAIN",
    lineWidth: 0,
    doubleQuotedAsJSON: true,
  } as const;
  return HEADER + stringify(flags, { ...options, sortMapEntries: true });
}

/** A kubelet may not give itself most labels in Kubernetes's own namespaces, and exits if it is asked to. */
export function kubeletMaySet(label: string): boolean {
  const namespace = label.includes("/") ? (label.split("/")[0] ?? "") : "";
  return !/(^|\.)(kubernetes|k8s)\.io$/.test(namespace) || /(^|\.)(kubelet|node)\.kubernetes\.io$/.test(namespace);
}

export interface Surroundings {
  claim: Claim;
  facts: Facts;
  hostFlags: FlagValues;
  /** Those of `TOOLS` that the machine has no other copy of. */
  tools: string[];
}

export interface InstallFiles {
  /** What k3s reads only when it starts. */
  atStart: Item[];
  anyTime: Item[];
  /** Differs whenever k3s must restart. */
  stamp: string;
}

export const TOOLS = ["kubectl", "crictl", "ctr"];

const PRIVATE = { mode: "0600", exclusive: true };

export function configOf(
  inputs: InstallInputs,
  { claim, hostFlags }: Pick<Surroundings, "claim" | "hostFlags">,
): FlagValues {
  const names = [claim.reachedAs].filter((name) => !claim.addresses.includes(name));
  return mergeFlags(hostFlags, inputs.config, {
    token: inputs.token,
    "node-name": claim.nodeName,
    "node-ip": claim.addresses.join(","),
    ...(inputs.role === "server" && names.length > 0 && { "tls-san": names }),
  });
}

function userFiles({ files }: InstallInputs, restarting: boolean): Item[] {
  return Object.entries(files)
    .filter(([, { restarts = true }]) => restarts === restarting)
    .flatMap(([path, { content, mode = "0600" }]) => file(path, content, { mode }));
}

function registration({ labels, taints }: InstallInputs): Item[] {
  const own = Object.entries(labels).filter(([name]) => kubeletMaySet(name));
  if (own.length + taints.length === 0) return [];
  const flags = { "node-label": own.map(([name, value]) => `${name}=${value}`), "node-taint": taints };
  return file(`${DROP_INS}/20-labels.yaml`, renderConfig(flags), PRIVATE);
}

export function installFiles(inputs: InstallInputs, { binary, images }: Release, around: Surroundings): InstallFiles {
  const dataDir = dataDirOf(inputs);
  const { role, env } = inputs;
  const paths = pathsOf(around.facts);
  const service = servicesOf(around.facts).k3sFiles({ name: serviceOf(role), role, binary: paths.binary, env });
  const sharesKubeconfig = "write-kubeconfig-mode" in inputs.config || "write-kubeconfig-group" in inputs.config;
  const staged = (sha256: string): { copyOf: string; sha256: string } => ({ copyOf: stagedPath(sha256), sha256 });

  const atStart = [
    ...directory(CONFIG_DIRECTORY, sharesKubeconfig ? "755" : "700"),
    ...directory(DROP_INS, "700"),
    ...directory(`${dataDir}/agent`, "700"),
    ...file(CONFIG_FILE, renderConfig(configOf(inputs, around)), PRIVATE),
    ...userFiles(inputs, true),
    ...copiedFile(paths.binary, staged(binary.sha256), { mode: "0755", exclusive: true }),
    ...(images ? copiedFile(imagesPath(dataDir, images.name), staged(images.sha256), PRIVATE) : []),
    ...service.definition,
  ];
  const anyTime = [
    ...registration(inputs),
    ...userFiles(inputs, false),
    ...around.tools.flatMap((tool) => symlink(`${paths.programs}/${tool}`, "k3s")),
    ...service.atBoot,
  ];
  const { restartOn, rotateCertificates, datastore } = inputs;
  const stamp = fingerprint([atStart.map(({ id, want }) => [id, want]), restartOn, rotateCertificates, datastore]);
  return { atStart, anyTime, stamp };
}

export function joinFile(join: Join): Item[] {
  return Object.keys(join).length > 0 ? file(`${DROP_INS}/10-join.yaml`, renderConfig(join), PRIVATE) : [];
}
