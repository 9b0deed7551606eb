// The time zone and the time servers of a machine.
import { isIP } from "node:net";
import * as z from "zod";
import { didYouMean, listOf, text } from "../values";

/** In its usual letter case, but not under another name: Intl may call Asia/Kolkata by an old one. */
function knownZone(name: string): string | undefined {
  if (!/^[a-z][\w+-]*(\/[\w+-]+)*$/i.test(name)) return undefined;
  try {
    const { timeZone } = new Intl.DateTimeFormat("en", { timeZone: name }).resolvedOptions();
    return timeZone.toLowerCase() === name.toLowerCase() ? timeZone : name;
  } catch {
    return undefined;
  }
}

export const timezone = text.transform((given, context) => {
  const zone = knownZone(given.trim());
  if (zone) return zone;
  const advice = didYouMean(given, Intl.supportedValuesOf("timeZone"));
  context.addIssue({ code: "custom", message: `is not a time zone such as Europe/Paris or UTC${advice}` });
  return z.NEVER;
});

const isHostName = (name: string): boolean =>
  /^[a-z0-9][a-z0-9.-]*$/i.test(name) && !/^([\d.]+|true|false)$/.test(name);

export const timeServers = listOf(
  text
    .transform((server) => server.trim())
    .refine((server) => isIP(server) || isHostName(server), "must be one time server's host name or IP address"),
);
