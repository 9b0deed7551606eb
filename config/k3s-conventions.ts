// Facts of k3s that both the checks and the providers go by.
export const DEFAULT_DATA_DIRECTORY = "/var/lib/rancher/k3s";

/** A token in its long form names the cluster's CA before the password. */
export function passwordOf(token: string): string {
  return token.replace(/^K10[0-9a-f]{64}::server:(?=.)/, "");
}
