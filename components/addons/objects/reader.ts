// Finds the files, URLs and charts that the config names.
import { existsSync, readFileSync, statSync } from "node:fs";
import { relative } from "node:path";
import { globSync, isDynamicPattern } from "tinyglobby";
import { localPath } from "../../../config/local-path";
import type { Path, Problem } from "../../../config/problems";
import { messageOf } from "../../../providers/common/report";
import type { Reader } from "../addon";
import { download, downloadOnce, MOST_MEGABYTES, shownUrl } from "./download";
import type { KubeObject } from "./object";
import { ManifestError, objectsIn, parseManifest } from "./parse";

function filesAt(source: string): string[] {
  const path = localPath(source);
  const found = statSync(path, { throwIfNoEntry: false });
  if (found && !found.isDirectory()) return [path];
  if (!found && !isDynamicPattern(source)) throw new ManifestError(`${path} does not exist`);
  const files = found
    ? globSync("**/*.{yaml,yml,json}", { cwd: path, absolute: true })
    : globSync(source.startsWith("~") ? path : source, { absolute: true, expandDirectories: false });
  // Taking no match for no objects would delete them all.
  if (files.length === 0) throw new ManifestError(`${source} matches no manifest`);
  return files.sort();
}

function readFile(path: string): KubeObject[] {
  const shown = relative(".", path).startsWith("..") ? path : relative(".", path);
  if (statSync(path).size > MOST_MEGABYTES * 2 ** 20) {
    throw new ManifestError(`${shown} is larger than ${MOST_MEGABYTES} MB`);
  }
  return parseManifest(readFileSync(path), shown);
}

function readUrl(url: string, pinned: boolean): KubeObject[] {
  const parse = (bytes: Buffer): KubeObject[] => {
    const objects = parseManifest(bytes, shownUrl(url));
    if (objects.length === 0) throw new ManifestError(`${shownUrl(url)} holds no objects`);
    return objects;
  };
  return pinned ? downloadOnce(url, parse) : parse(download(url));
}

/** A reader that carries on after a mistake, and adds it to `problems`. */
export function readerInto(problems: Problem[]): Reader {
  const attempt = <T>(path: Path, read: () => T[]): T[] => {
    try {
      return read();
    } catch (error) {
      problems.push({ path, message: messageOf(error) });
      return [];
    }
  };
  const isUrl = (source: string): boolean => /^https?:\/\//i.test(source);
  return {
    files: (path, sources, options) =>
      [
        ...new Set(sources.flatMap((source) => (isUrl(source) ? source : attempt(path, () => filesAt(source))))),
      ].flatMap((source) =>
        attempt(path, () => (isUrl(source) ? readUrl(source, options?.pinned ?? false) : readFile(source))),
      ),

    objects: (path, given) =>
      given.flatMap((object, index) => attempt(path, () => objectsIn(object, `object ${index + 1}`))),

    chart(path, reference) {
      if (reference.includes("://")) return reference;
      const local = localPath(reference);
      if (!existsSync(local)) problems.push({ path, message: `${local} does not exist, and no repository is named` });
      // Relative, so that state is the same in every checkout.
      return `./${relative(".", local)}`;
    },
  };
}
