// The text of the files that k3s and systemd read.
import { stringify } from "yaml";
import { HEADER } from "../../ledger/file";
import type { FlagValues } from "./host-flags";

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
