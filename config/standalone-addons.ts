// The arguments of `Addons` when it is used without `Cluster`.
import type * as z from "zod";
import { checkAddonList } from "./checks/addons";
import type { Problem } from "./problems";
import { ConfigError, parseMost, startsWith } from "./problems";
import { addonList } from "./sections/addons";
import { isMap, line, secret, section } from "./values";

const NEEDS_CLUSTER = "it works only in the addons of a Cluster";

const schema = section(
  {
    /** The text of a kubeconfig, or the path of one. */
    kubeconfig: secret,
    /** The context to use, if not the kubeconfig's current one. */
    context: line.optional(),
    ...addonList,
  },
  Object.fromEntries(
    ["olm", "traefik", "servicelb", "localStorage", "metricsServer"].map((key) => [key, NEEDS_CLUSTER]),
  ),
);

export type AddonsArgs = z.input<typeof schema>;
export type StandaloneAddons = z.output<typeof schema>;

function checkClusterOnlyOptions(settings: StandaloneAddons): Problem[] {
  const problems: Problem[] = [];
  for (const kind of ["manifests", "charts"] as const) {
    for (const [name, { mode, providesCni }] of Object.entries(settings[kind])) {
      if (providesCni) problems.push({ path: [kind, name, "providesCni"], message: `remove it; ${NEEDS_CLUSTER}` });
      if (mode !== "external") continue;
      const message = "external needs a Cluster; to stop managing the addon, set once, run `pulumi up`, then remove it";
      problems.push({ path: [kind, name, "mode"], message });
    }
  }
  return problems;
}

/** Throws one `ConfigError` that holds every mistake, with paths that start with the component's name. */
export function parseStandaloneAddons(name: string, args: unknown): StandaloneAddons {
  // A placeholder, so that a missing kubeconfig hides no other mistake.
  const withKubeconfig = (rest: unknown): unknown => (isMap(rest) ? { ...rest, kubeconfig: "-" } : rest);
  const { value: settings, problems, invalid } = parseMost(schema, args, withKubeconfig);
  if (settings) {
    const found = [...checkAddonList(settings, []), ...checkClusterOnlyOptions(settings)];
    problems.push(...found.filter(({ path }) => !invalid.some((other) => startsWith(path, other))));
  }
  if (!settings || problems.length > 0) throw new ConfigError(problems, name);
  return settings;
}
