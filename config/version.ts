import compare from "semver/functions/compare";
import parse from "semver/functions/parse";
import * as z from "zod";
import { ALTERED_NUMBER } from "./unquoted-numbers";

const EXAMPLE = "such as v1.34.3+k3s1";
const NO_PATCH = `has no patch number, and YAML reads an unquoted 1.30 as 1.3; write a full version ${EXAMPLE}`;
const RELEASE = /^v?(1\.(?:0|[1-9]\d*)\.(?:0|[1-9]\d*)(?:-rc\d+)?)(?:[+-]k3s(\d+))?$/;

/** A k3s release in its full spelling. */
export const version = z
  .string({
    error: ({ input }) => {
      if (input === undefined) return `is required; set it to a k3s version ${EXAMPLE}`;
      return typeof input === "number" || input === ALTERED_NUMBER ? NO_PATCH : undefined;
    },
  })
  .trim()
  .toLowerCase()
  .regex(RELEASE, {
    error: ({ input }) => (/^v?\d+\.\d+$/.test(String(input)) ? NO_PATCH : `is not a k3s version ${EXAMPLE}`),
  })
  .overwrite((text) => text.replace(RELEASE, (_, core: string, build: string = "1") => `v${core}+k3s${build}`));

export function minorOf(release: string): number {
  return parse(release, {}, true).minor;
}

/** Orders releases, the rebuild counter included, which semver ignores. */
export function compareReleases(a: string, b: string): number {
  const build = (release: string): number => Number(release.split("+k3s")[1] ?? 1);
  return compare(a, b) || build(a) - build(b);
}
