// Everything that the user reads from a provider passes through here, and loses its secrets.

const secrets = new Set<string>();
const noted = new Set<string>();

/** Shorter values would turn up inside ordinary words, and give themselves away by where they are hidden. */
const SHORTEST_SECRET = 4;

export function registerSecret(...values: (string | undefined)[]): void {
  for (const value of values) if (value && value.length >= SHORTEST_SECRET) secrets.add(value);
}

export function redact(text: string): string {
  return [...secrets].reduce((safe, secret) => safe.replaceAll(secret, "[secret]"), text);
}

/** Says which node is at which step. */
export function progress(node: string, step: string): void {
  console.log(redact(`[${node}] ${step}`));
}

/** Says something that the user should know, once in a run however many nodes it is true of. */
export function note(node: string, text: string): void {
  if (noted.has(text)) return;
  noted.add(text);
  progress(node, `note: ${text}`);
}

/** A failure that is written for the user: the node, the step, the cause and what to do. */
export class Failure extends Error {}

/** Why an input cannot be accepted. Pulumi shows it in preview. */
export interface Refusal {
  property: string;
  reason: string;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function indent(text: string): string {
  return text.replace(/^/gm, "  ");
}

const HEARTBEAT_SECONDS = 10;

/** Keeps a long step from being silent. */
export async function withHeartbeat<T>(node: string, step: () => string, work: Promise<T>): Promise<T> {
  let waited = 0;
  const timer = setInterval(
    () => progress(node, `${step()} (${(waited += HEARTBEAT_SECONDS)} s)`),
    HEARTBEAT_SECONDS * 1000,
  );
  try {
    return await work;
  } finally {
    clearInterval(timer);
  }
}

/** For a wait that a hundred nodes may share for an hour: it speaks at doubling intervals. Gives the function that ends it. */
export function announceWait(node: string, what: () => string): () => void {
  const next = (waited: number, until: number): NodeJS.Timeout =>
    setTimeout(
      () => {
        progress(node, `${what()} (${until} s)`);
        timer = next(until, until * 2);
      },
      (until - waited) * 1000,
    );
  let timer = next(0, HEARTBEAT_SECONDS);
  return () => clearTimeout(timer);
}

/** Waits for all of the work, even after some has failed, and then reports every failure together. */
export async function allReported<T>(work: Promise<T>[]): Promise<T[]> {
  const results = await Promise.allSettled(work);
  const failures = new Set(
    results.flatMap((result) => (result.status === "rejected" ? [messageOf(result.reason)] : [])),
  );
  if (failures.size > 0) throw new Failure([...failures].join("\n"));
  return Promise.all(work);
}
