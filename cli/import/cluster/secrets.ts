// The secrets that only a running cluster has: in variables, in private files and in the removal hook.
import type { Path } from "../../../config/problems";
import { formatPath } from "../../../config/problems";
import { isMap } from "../../../config/values";
import type { Secret } from "../secrets";
import { splitSecrets } from "../secrets";
import type { Tree } from "./factor";

const SECRET_VARIABLE = /PASS|SECRET|TOKEN|KEY|CREDENTIAL|AUTH|DSN/i;

function isSecret(parent: Tree, path: Path): boolean {
  const [section, key] = path.slice(-2).map(String);
  if (typeof parent[key ?? ""] !== "string") return false;
  if (section === "env") return SECRET_VARIABLE.test(key ?? "");
  return (section === "hooks" && key === "beforeRemoval") || (key === "content" && parent.secret === true);
}

export function splitClusterSecrets(config: Tree): { plain: Tree; secrets: Secret[] } {
  const own: Secret[] = [];
  function strip(value: unknown, path: Path): unknown {
    if (Array.isArray(value)) return value.map((item, index) => strip(item, [...path, index]));
    if (!isMap(value)) return value;
    const entries = Object.entries(value).flatMap(([key, item]) => {
      if (!isSecret(value, [...path, key])) return [[key, strip(item, [...path, key])]];
      own.push({ key: formatPath([...path, key]), value: String(item) });
      return [];
    });
    return Object.fromEntries(entries);
  }
  const { plain, secrets } = splitSecrets(strip(config, []) as Tree);
  return { plain, secrets: [...secrets, ...own] };
}
