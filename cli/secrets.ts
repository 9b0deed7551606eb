// Finding secrets, and taking them out of text that is printed or handed to others.
import { parseDocument, stringify } from "yaml";
import { SECRET_FLAGS } from "../config/flags";
import { passwordOf } from "../config/k3s-conventions";
import { isMap } from "../config/values";

const HIDDEN = "[secret]";
const SECRET_NAME = /token|passw|secret|credential|private.?key|access.?key|api.?key|join.?key|authorization|^auth$/i;
/** Such as `secrets-encryption` and `token-file`. */
const HARMLESS_NAME = /^secrets-encryption|-(file|path|dir|ttl)$/;

const isSecretName = (name: string): boolean =>
  SECRET_FLAGS.has(name.replace(/\+$/, "")) || (SECRET_NAME.test(name) && !HARMLESS_NAME.test(name));

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value ? Object.values(value).flatMap(textsIn) : [];
}

/** The texts that are encrypted in a part of an exported state. */
function encryptedIn(value: unknown): string[] {
  if (isMap(value) && typeof value.plaintext === "string") return textsIn(JSON.parse(value.plaintext));
  return typeof value === "object" && value ? Object.values(value).flatMap(encryptedIn) : [];
}

/** A secret may turn up in a log without what surrounds it: the password of a URL or a token, or a flag's value. */
export function partsOf(secret: string): string[] {
  const passwords = [...secret.matchAll(/:\/\/[^\s:/@]*:(\S+)@/g)].map(([, password = ""]) => password);
  const settings = [...secret.matchAll(/([\w-]+)=([^\s,&]+)/g)];
  const values = settings.flatMap(([, name = "", value = ""]) => (isSecretName(name) ? [value] : []));
  return [secret, passwordOf(secret), ...passwords, ...values].filter((part) => !/^(true|false)$/.test(part));
}

/** Blanks the values of secret keys in a YAML file, and drops its comments. Gives nothing if it is not YAML. */
export function withoutSecretKeys(yaml: string): { text: string; secrets: string[] } | undefined {
  const document = parseDocument(yaml);
  if (document.errors.length > 0) return undefined;
  const secrets: string[] = [];
  const blank = (key: string, value: unknown): unknown => {
    if (!isSecretName(key) || typeof value === "boolean") return value;
    // A user name beside a password is no secret, and may be a word such as "root".
    if (!isMap(value)) secrets.push(...textsIn(typeof value === "number" ? String(value) : value));
    return HIDDEN;
  };
  return {
    text: stringify(document.toJS({ reviver: (key, value) => blank(String(key), value) }), { lineWidth: 0 }),
    secrets,
  };
}

/** Of the nodes' k3s, in a state that was exported with its secrets. */
export function secretsAmong(resources: { urn: string; inputs?: unknown }[]): string[] {
  const ofInstall = (inputs: Record<string, unknown>): string[] => {
    // Every variable is stored as a secret, and this one would hide the nodes' addresses.
    const env = Object.entries(isMap(inputs.env) ? inputs.env : {}).filter(([name]) => !/no_proxy$/i.test(name));
    const files = encryptedIn(inputs.files).flatMap((content) => [
      content,
      ...(withoutSecretKeys(content)?.secrets ?? []),
    ]);
    return [...encryptedIn([inputs.token, inputs.config, env]), ...files];
  };
  const found = resources.flatMap(({ urn, inputs }) =>
    urn.includes("/k3s:Install::") && isMap(inputs) ? ofInstall(inputs) : [],
  );
  return [...new Set(found.flatMap(partsOf))];
}

/** What is a secret by its look, also one that we were never told of. */
const PATTERNS: [RegExp, string][] = [
  [/-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g, HIDDEN],
  [/K10[0-9a-f]{64}::[^\s"']+/g, HIDDEN],
  [/\beyJ[\w-]+\.[\w-]+\.[\w-]+/g, HIDDEN],
  [/(:\/\/[^\s:/@]*:)[^\s"']+@/g, `$1${HIDDEN}@`],
  [/\b(Bearer|Basic) [\w+/=.-]{12,}/g, `$1 ${HIDDEN}`],
  [
    /((?:token|password|passwd|secret|(?:secret|access|api|join).?key)(?:=|\\?": ?))(\\?"(?:[^"\\\n]|\\[^"])*\\?"|'[^'\n]*'|[^\s,&"\\]+)/gi,
    `$1${HIDDEN}`,
  ],
  [/((?:token|password): )(?=\S*\d)[^\s"]{8,}/gi, `$1${HIDDEN}`],
];

/** Shorter ones would turn up inside ordinary words. */
const SHORTEST_SECRET = 4;

/** Hides these secrets, also as JSON, a URL or base64 would write them, and whatever else looks like one. */
export function scrubber(secrets: string[]): (text: string) => string {
  const formsOf = (secret: string): string[] => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(secret),
    Buffer.from(secret).toString("base64"),
  ];
  const long = secrets.flatMap(partsOf).filter((secret) => secret.length >= SHORTEST_SECRET);
  // The longest first, or what is left of it after a shorter one would stay.
  const forms = [...new Set(long.flatMap(formsOf))].sort((a, b) => b.length - a.length);
  return (text) => {
    const withoutKnown = forms.reduce((safe, form) => safe.replaceAll(form, HIDDEN), text);
    return PATTERNS.reduce((safe, [pattern, replacement]) => safe.replace(pattern, replacement), withoutKnown);
  };
}
