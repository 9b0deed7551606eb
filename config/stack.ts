// Pulumi hands every config key over as one string, with JSON for structured values.
const NAMESPACE = "k3s:";

/** Keys that are text even when they look like JSON. */
const TEXT_KEYS = new Set(["token", "apiEndpoint", "dataDir", "nodesFile", "rotateCertificates"]);

/** Integers beyond 2^53, as sysctls have, keep their digits as text. */
function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source : value;
}

function decode(key: string, value: string): unknown {
  if (TEXT_KEYS.has(key) || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value, keepDigits);
  } catch {
    return value;
  }
}

/** The `k3s:` keys of a stack's config as one object. */
export function fromStackConfig(config: Record<string, string>): Record<string, unknown> {
  const ours = Object.entries(config).filter(([key]) => key.startsWith(NAMESPACE));
  return Object.fromEntries(
    ours.map(([qualified, value]) => {
      const key = qualified.slice(NAMESPACE.length);
      return [key, decode(key, value)];
    }),
  );
}
