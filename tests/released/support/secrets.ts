// Pulumi marks a secret in the same way in exported state and on the wire, but holds its value differently.
const MARK = "4dabf18193072939515e22adb298388d";
const SECRET = "1b47061264138c4ac30d75fd1eb44270";

const isSecret = (value) => value?.[MARK] === SECRET;
const valueOf = (secret) => ("plaintext" in secret ? JSON.parse(secret.plaintext) : secret.value);

function mapSecrets(value, wrap: (inner: unknown) => unknown) {
  if (typeof value !== "object" || value === null) return value;
  if (isSecret(value)) return wrap(mapSecrets(valueOf(value), wrap));
  if (Array.isArray(value)) return value.map((item) => mapSecrets(item, wrap));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapSecrets(item, wrap)]));
}

/** As a dynamic provider gets it. */
export const revealed = (value = {}) => mapSecrets(value, (inner) => inner);

/** As a program gets it. */
export const onTheWire = (value = {}) => mapSecrets(value, (inner) => ({ [MARK]: SECRET, value: inner }));

/** The keys that have a secret anywhere in their value. */
export const secretKeys = (bag = {}) => Object.keys(bag).filter((key) => JSON.stringify(bag[key]).includes(SECRET));
