// Where k3s lives on a node: the places and names of its own documentation.
export const BINARY = "/usr/local/bin/k3s";
export const CONFIG_DIRECTORY = "/etc/rancher/k3s";
export const CONFIG_FILE = `${CONFIG_DIRECTORY}/config.yaml`;
export const DROP_INS = `${CONFIG_FILE}.d`;
export const ADMIN_KUBECONFIG = `${CONFIG_DIRECTORY}/k3s.yaml`;
export const NODE_DIRECTORY = "/etc/rancher/node";

export function unitOf(role: "server" | "agent"): string {
  return role === "server" ? "k3s.service" : "k3s-agent.service";
}

/** What `systemctl enable` makes. Writing it ourselves spares that command's slow reload. */
export function bootLinkOf(unit: string): string {
  return `/etc/systemd/system/multi-user.target.wants/${unit}`;
}

export function imagesPath(dataDir: string, archive: string): string {
  return `${dataDir}/agent/images/${archive}`;
}
