import { parseCluster } from "../../../config/parse";
import { ConfigError, formatPath } from "../../../config/problems";

export const server = { host: "192.0.2.11", role: "server" };
export const agent = { host: "192.0.2.21", role: "agent" };
export const minimal = { version: "v1.34.3+k3s1", nodes: { cp1: server } };

/** The lines of the report on a configuration, as `path: message`. */
export function mistakesIn(input: unknown): string[] {
  try {
    parseCluster(input);
    return [];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.problems.map(({ path, message }) => `${formatPath(path)}: ${message}`);
  }
}
