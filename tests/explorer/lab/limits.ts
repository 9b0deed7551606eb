// The only reasons for which a sequence is not replayed.
import type { Sequence, Step } from "../steps";

const LIMITS: Record<string, RegExp> = {
  "a container cannot load kernel modules": /prep\.modules|modules-load\.d|module/,
  "a container cannot set the host's own sysctls": /vm\.swappiness/,
  "a container has no swap to look at or turn off": /"step":"[^"]*(swap|fstab)/,
  "a container has no second disk": /LABEL=data|\/dev\/vdb/,
  "the lab's nodes have no time zones and no time service": /prep\.(timezone|ntp)/,
  "the lab's nodes have no package repository": /"do":"patch"/,
  "the lab may lack the command plugin, which runs hooks": /"hooks\./,
  "no second run is started to hold the lock": /"how":"locked"/,
};

/** Of a sequence whose faults name their steps. */
export function limitOn({ steps }: Sequence): string | undefined {
  const hits = (pattern: RegExp) => steps.some((step: Step) => pattern.test(JSON.stringify(step)));
  return Object.keys(LIMITS).find((reason) => hits(LIMITS[reason]));
}
