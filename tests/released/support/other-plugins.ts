// State holds inputs as the engine and a plugin's `check` left them, which is not quite as the program gave them.
import { revealed } from "./secrets";

const withoutDefaults = (bag = {}) => Object.fromEntries(Object.entries(bag).filter(([, value]) => value));

/** Brings given and stored inputs to one form. */
export function comparable(type: string, given) {
  const inputs = revealed(given);
  if (type.startsWith("pulumi:providers:")) {
    const { version, __internal, ...settings } = inputs;
    return settings;
  }
  if (type === "kubernetes:helm.sh/v3:Release") {
    const { compat, repositoryOpts, ...settings } = inputs;
    return { ...withoutDefaults(settings), repositoryOpts: withoutDefaults(repositoryOpts) };
  }
  if (type === "kubernetes:core/v1:Secret") {
    const { stringData = {}, data, ...object } = inputs;
    const encoded = Object.entries<string>(stringData).map(([key, text]) => [key, btoa(text)]);
    return { ...object, data: { ...data, ...Object.fromEntries(encoded) } };
  }
  return inputs;
}

/** The key under which a given input is stored. */
export const storedKey = (key: string) => (key === "stringData" ? "data" : key);
