// The text of the files that k3s and systemd read.
import { stringify } from "yaml";
import type { FlagValues } from "./host-flags";
import { BINARY, unitOf } from "./layout";

export const HEADER = "# Written by k3s-pulumi. Edit the stack file instead: `pulumi up` puts this back.\n";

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

/** Inside double quotes, systemd's environment files treat only these four characters specially. */
export function renderEnvironment(env: Record<string, string | string[]>): string {
  const assign = (name: string): string =>
    `${name}="${[env[name]]
      .flat()
      .join(",")
      .replace(/["\\$`]/g, "\\$&")}"\n`;
  return HEADER + Object.keys(env).sort().map(assign).join("");
}

export function renderUnit(role: "server" | "agent"): string {
  return `${HEADER}[Unit]
Description=k3s ${role}
Documentation=https://docs.k3s.io
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-/etc/systemd/system/${unitOf(role)}.env
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStartPre=-/sbin/modprobe overlay
ExecStart=${BINARY} ${role}
# A start can wait for other servers, and containers outlive a restart.
TimeoutStartSec=0
KillMode=process
Delegate=yes
Restart=always
RestartSec=5s
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`;
}

/** A kubelet may not give itself most labels in Kubernetes's own namespaces, and exits if it is asked to. */
export function kubeletMaySet(label: string): boolean {
  const namespace = label.includes("/") ? (label.split("/")[0] ?? "") : "";
  return !/(^|\.)(kubernetes|k8s)\.io$/.test(namespace) || /(^|\.)(kubelet|node)\.kubernetes\.io$/.test(namespace);
}
