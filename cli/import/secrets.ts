import { SECRET_FLAGS } from "../../config/flags";
import type { Path } from "../../config/problems";
import { formatPath } from "../../config/problems";
import { isMap } from "../../config/values";

export interface Secret {
  /** As `pulumi config set --path` takes it. */
  key: string;
  value: string;
}

const SECRET_KEY = /^(token|sudoPassword|password|auth)$/;
/** A URL or a database address with a password, or an argument that sets one. */
const SECRET_TEXT = /:\/\/[^/\s]*@|^[^\s/]+:[^\s/]+@|(password|secret|token)=/i;

function leaves(value: unknown, path: Path): [Path, string][] {
  if (Array.isArray(value)) return value.flatMap((item, index) => leaves(item, [...path, index]));
  if (isMap(value)) return Object.entries(value).flatMap(([key, item]) => leaves(item, [...path, key]));
  return value === null ? [] : [[path, typeof value === "string" ? value : JSON.stringify(value)]];
}

/** Any other variable of the environment may be a credential. */
const PLAIN_VARIABLE = /^(GO[A-Z]+|PATH|NO_PROXY|no_proxy|TZ|LANG|\w+_(LEVEL|DAYS|DIR|FILE|PATH|REGION|TIMEOUT))$/;
/** Our own words and the inventory's structure, which a decrypted text can hold by chance. */
const NEVER_SECRET = /^(version|nodeNames|datastore,type|nodes,[^,]+,(role|groups))$/;

function isSecret(value: unknown, path: Path, wasEncrypted: (text: string) => boolean): boolean {
  const key = String(path.at(-1));
  const isText = typeof value === "string" || Array.isArray(value);
  if (isText && !NEVER_SECRET.test(path.join()) && leaves(value, path).some(([, text]) => wasEncrypted(text)))
    return true;
  if (path.at(-2) === "env" && typeof value === "string" && !PLAIN_VARIABLE.test(key)) return true;
  const isUsersName =
    ((path[0] === "nodes" || path[0] === "groups") && path.length === 2) ||
    path.includes("labels") ||
    path.includes("taints") ||
    path[0] === "addons";
  if (isUsersName) return false;
  if (SECRET_KEY.test(key) || SECRET_FLAGS.has(key) || path.join() === "datastore,endpoint") return true;
  return !isMap(value) && key !== "proxyJump" && leaves(value, path).some(([, text]) => SECRET_TEXT.test(text));
}

/** Takes the secrets out of a configuration. A list that holds one goes whole, so that its order stays. */
export function splitSecrets(
  config: Record<string, unknown>,
  wasEncrypted: (text: string) => boolean = () => false,
): { plain: Record<string, unknown>; secrets: Secret[] } {
  const secrets: Secret[] = [];
  function strip(map: Record<string, unknown>, parent: Path): Record<string, unknown> {
    const entries = Object.entries(map).flatMap(([name, value]): [string, unknown][] => {
      const path = [...parent, name];
      if (!isSecret(value, path, wasEncrypted)) return [[name, isMap(value) ? strip(value, path) : value]];
      secrets.push(...leaves(value, path).map(([leaf, text]) => ({ key: formatPath(leaf), value: text })));
      return [];
    });
    return Object.fromEntries(entries);
  }
  return { plain: strip(config, []), secrets };
}
