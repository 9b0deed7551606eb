import { stringify } from "yaml";
import { derive } from "../derive";
import { runtimeOf } from "./container-runtime";
import type { NeededFile, NeedsOf } from "./needs";

const FOLDER = "/etc/rancher/k3s";

/** k3s reads YAML 1.1, where a password such as `no` or `0123` is not text unless it is quoted. */
export const toYaml = (value: unknown): string =>
  stringify(value, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false });

export const registryNeeds: NeedsOf = (cluster, node) => {
  const { mirrors, configs } = cluster.registries;
  if (runtimeOf(cluster, node).type !== "embedded" || Object.keys({ ...mirrors, ...configs }).length === 0) return {};

  const files: Record<string, NeededFile> = {};
  const withPaths = Object.entries(configs).map(([registry, { auth, tls }]) => {
    const { ca, cert, key, ...onNodes } = tls ?? {};
    const paths = Object.entries({ ca, cert, key }).flatMap(([part, content]) => {
      if (!content) return [];
      const path = `${FOLDER}/registries/${registry.replace(/[*[\]:]/g, "_")}-${part}.pem`;
      files[path] = { content, secret: part === "key" };
      return [[`${part}_file`, path] as const];
    });
    return [registry, { auth, tls: tls && { ...onNodes, ...Object.fromEntries(paths) } }] as const;
  });
  // A mirror's URL can hold a password too, so the file is always a secret.
  const content = derive({ mirrors, configs: Object.fromEntries(withPaths) }, toYaml);
  return { files: { ...files, [`${FOLDER}/registries.yaml`]: { content, secret: true } } };
};
