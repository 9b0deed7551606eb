// k3s's rules for the cluster token and the data directory, which the schema and the providers both follow.
import { absolutePath, line, text } from "./values";

export const DEFAULT_DATA_DIRECTORY = "/var/lib/rancher/k3s";

export const dataDir = text
  .transform((path) => path.replace(/(.)\/+$/, "$1"))
  .pipe(absolutePath)
  .refine((path) => !/^\/(bin|boot|dev|etc|home|lib|opt|proc|root|run|sys|tmp|usr|var|var\/lib)$/.test(path), {
    error: "must be a directory that only k3s uses, because `pulumi destroy` empties it",
  });

export function staticPodFile(dataDirectory: string, name: string): string {
  return `${dataDirectory}/agent/pod-manifests/${name}.yaml`;
}

/** A token in its long form names the cluster's CA before the password. */
export function passwordOf(token: string): string {
  return token.replace(/^K10[0-9a-f]{64}::server:(?=.)/, "");
}

export const token = line
  .refine(
    (value) => !/^[a-z0-9]{6}\.[a-z0-9]{16}$/.test(value),
    "has the format of a bootstrap token; choose another token",
  )
  .refine((value) => !value.startsWith("K10") || passwordOf(value) !== value, {
    error: "starts with K10, which k3s reserves for its secure token format; choose another token",
  })
  // The part before the password names a CA, which a new cluster does not have yet.
  .transform(passwordOf);
