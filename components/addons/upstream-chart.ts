import type { Path } from "../../config/problems";
import type { Values } from "../../config/sections/addon-options";
import { isMap } from "../../config/values";
import type { Reader, Release } from "./addon";

/** As Helm merges values: maps key by key, and anything else whole. */
export function mergeValues(ours: Values, theirs: Values): Values {
  const merged = Object.entries(theirs).map(([key, value]): [string, unknown] => {
    const below = ours[key];
    return [key, isMap(below) && isMap(value) ? mergeValues(below, value) : value];
  });
  return { ...ours, ...Object.fromEntries(merged) };
}

type Known = Release & { values: Values };

interface Settings {
  version: string;
  repository?: string;
  chart?: string;
  values: Values;
  takeOver: boolean;
}

/** A built-in addon's release, from the user's source if there is one, and with the user's values on top. */
export function upstreamRelease(read: Reader, path: Path, settings: Settings, usual: Known): Known {
  const { version, repository, chart, values, takeOver } = settings;
  const release = { ...usual, version, takeOver, values: mergeValues(usual.values, values) };
  if (repository || !chart)
    return { ...release, repository: repository ?? usual.repository, chart: chart ?? usual.chart };
  const inRegistry = chart.startsWith("oci://");
  return {
    ...release,
    repository: undefined,
    chart: read.chart(path, chart),
    version: inRegistry ? version : undefined,
  };
}
