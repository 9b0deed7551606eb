// The options that addons have in common.
import * as z from "zod";
import { bool, choice, isMap, line, listOf, matching, option } from "../values";
import { seconds } from "./upgrade";

export type Values = Record<string, unknown>;

/** Passed on as it is, so it may hold Outputs. */
export const anyMap = z.custom<Values>(isMap, "must be a map").meta({ type: "object" });

export const addonName = matching(
  /^[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?$/,
  "a name: up to 53 lower-case letters, digits and dashes",
);

export const domainName = line
  .transform((name) => name.toLowerCase().replace(/^\*?\.|\.$/g, ""))
  .pipe(matching(/^(?=.{1,253}$)[a-z0-9][-a-z0-9]{0,62}(\.[a-z0-9][-a-z0-9]{0,62})*$/, "a domain name"));

export const MODES = ["managed", "once", "external"] as const;
export type Mode = (typeof MODES)[number];

export const lifecycle = {
  mode: option(
    choice(MODES).optional(),
    "free",
    "`managed` keeps it as configured, `once` installs it and leaves it alone, and `external` only sets up k3s and " +
      "the nodes for it. Unset, it is `managed`, or `external` if it was listed when the cluster was adopted.",
  ),
  timeout: option(seconds.default(600), "free", "Seconds to wait for it to become ready."),
};

const values = option(anyMap.default({}), "free", "Chart values, merged over the ones that k3s-pulumi sets.");

export function pinned(version: string): z.ZodDefault<z.ZodType<string, string>> {
  const spelled = matching(/^v?\d+\.\d+\.\d+(-[\w.]+)?$/, `a version such as ${version}`);
  const prefix = version.startsWith("v") ? "v" : "";
  return option(
    spelled.transform((given) => given.replace(/^v?/, prefix)).default(version),
    "free",
    "The upstream release.",
  );
}

export const takeOver = option(
  bool.default(false),
  "free",
  "Manages a Helm release that is already installed, such as one that was external.",
);

export const chartSource = {
  repository: option(line.optional(), "free", "A mirror of the upstream chart repository."),
  chart: option(
    line.optional(),
    "free",
    "A local chart, a URL or an `oci://` reference, in place of the upstream one.",
  ),
  values,
  takeOver,
};

export const sources = listOf(line);

/** A section that is off when absent or `false`, and on with its defaults when `true`. */
export function switchable<S extends z.ZodType>(
  settings: S,
): z.ZodOptional<z.ZodType<z.output<S> | undefined, z.input<S> | boolean>> {
  const expand = (value: unknown): unknown => {
    const on = bool.safeParse(value).data;
    return on === undefined ? value : on ? {} : undefined;
  };
  return z.preprocess(expand, settings.optional()).optional() as never;
}

/** A section whose main key may stand for all of it. */
export function abbreviated<S extends z.ZodType>(
  key: string,
  settings: S,
): z.ZodType<z.output<S>, z.input<S> | string | readonly string[]> {
  const expand = (value: unknown): unknown =>
    typeof value === "string" || Array.isArray(value) ? { [key]: value } : value;
  return z.preprocess(expand, settings) as never;
}
