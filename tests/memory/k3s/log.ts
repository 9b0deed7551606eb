// How k3s logs, and how it ends.

export function logLine(level: string, message: string): string {
  return `time="${new Date().toISOString().slice(0, 19)}Z" level=${level} msg=${JSON.stringify(message)}`;
}

/** Ends k3s with a last log line. After an `error`, as when an embedded component fails, its status is 0. */
export class Exit extends Error {
  constructor(
    message: string,
    readonly level: "fatal" | "error" = "fatal",
  ) {
    super(message);
  }
}
