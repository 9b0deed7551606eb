// Adding one context to a person's kubeconfig, with all else in it kept, comments too.
import {
  chownSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { parseDocument, stringify } from "yaml";
import * as z from "zod";
import { messageOf } from "../../providers/common/report";
import type { Kubeconfig } from "../../providers/kubernetes/kubeconfig";

const entry = z.object({ name: z.coerce.string() });

/** kubectl writes an empty list as null. */
function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((list) => list ?? []);
}

const existing = z.object({
  kind: z.literal("Config").optional(),
  clusters: listOf(
    entry.extend({ cluster: z.object({ "certificate-authority-data": z.string().optional() }).nullish() }),
  ),
  users: listOf(entry),
  contexts: listOf(
    entry.extend({ context: z.object({ cluster: z.unknown().optional(), user: z.unknown().optional() }).nullish() }),
  ),
  "current-context": z.unknown().optional(),
});

type Existing = z.output<typeof existing>;

/** Entries of our name are ours when the cluster has our CA, and our context joins the two. */
function clashIn({ clusters, users, contexts }: Existing, { clusters: [{ name, cluster }] }: Kubeconfig): boolean {
  const named = <T extends { name: string }>(list: T[]): T | undefined => list.find((one) => one.name === name);
  if (!named(clusters) && !named(users) && !named(contexts)) return false;
  const { cluster: ofCluster, user } = named(contexts)?.context ?? { cluster: name, user: name };
  const ca = named(clusters)?.cluster?.["certificate-authority-data"];
  return ca !== cluster["certificate-authority-data"] || ofCluster !== name || user !== name;
}

export function merged(text: string, ours: Kubeconfig, { replace = false } = {}): string {
  const document = parseDocument(text);
  const [error] = document.errors;
  if (error) throw new Error(`it is not YAML: ${error.code} in line ${error.linePos?.[0].line}`);
  if (document.toJS() === null) return `${text.trim() && `${text.trimEnd()}\n`}${stringify(ours)}`;
  const found = existing.safeParse(document.toJS()).data;
  if (!found) throw new Error("it is not a kubeconfig");
  const name = ours["current-context"];
  const isClash = clashIn(found, ours);
  if (isClash && !replace)
    throw new Error(
      `it has another cluster, user or context named ${name}. Choose a name with --context, or replace that one with --force`,
    );

  for (const list of ["clusters", "users", "contexts"] as const) {
    const index = found[list].findIndex((one) => one.name === name);
    // A context of ours may have been given a namespace, and a cluster a proxy.
    if (index >= 0 && !isClash && list === "contexts") continue;
    if (index >= 0 && !isClash && list === "clusters") {
      document.setIn([list, index, "cluster", "server"], ours.clusters[0].cluster.server);
      continue;
    }
    if (found[list].length === 0) document.set(list, document.createNode([]));
    document.setIn([list, index < 0 ? found[list].length : index], document.createNode(ours[list][0]));
  }
  if (!found["current-context"]) document.set("current-context", name);
  const isJson = text.trimStart().startsWith("{");
  return isJson ? `${JSON.stringify(document, null, 2)}\n` : document.toString({ lineWidth: 0, indentSeq: false });
}

/** The file to which kubectl would add a context: the first in `KUBECONFIG` that exists, or else its last. */
export function usualKubeconfig(): string {
  const listed = (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  return listed.find(existsSync) ?? listed.at(-1) ?? join(homedir(), ".kube", "config");
}

/** The file is replaced in one step, and only its owner can read it afterwards. A link to it stays a link. */
export function mergeInto(file: string, ours: Kubeconfig, options: { replace?: boolean }): void {
  const before = existsSync(file) ? statSync(file) : undefined;
  const path = before ? realpathSync(file) : file;
  const next = `${path}.${process.pid}.new`;
  try {
    if (before && !before.isFile()) throw new Error("it is not a file");
    const text = merged(before ? readFileSync(path, "utf8") : "", ours, options);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(next, text, { mode: 0o600, flag: "wx", flush: true });
    if (before && before.uid !== statSync(next).uid) chownSync(next, before.uid, before.gid);
    renameSync(next, path);
  } catch (error) {
    rmSync(next, { force: true });
    throw new Error(`${file} was not changed: ${messageOf(error)}.`, { cause: error });
  }
}
