// Which lines of k3s's log say why it does not run. Even a healthy start logs many errors.

/** What k3s, or a part of it, says as it exits. Without a reason, a shutdown request is systemd's. */
const LAST_WORDS =
  /Shutdown request received: (?!.?context canceled)|level=fatal|^(panic|fatal error|Error|Incorrect Usage): |^F\d{4} /;

const LONGEST_LINE = 400;

const linesOf = (text: string): string[] => text.split("\n").filter((line) => line.trim());

/** Lines that differ only in their numbers, such as the time, count as one. */
function latestOfEach(lines: string[], count: number): string[] {
  const latest = new Map<string, string>();
  for (const line of lines) {
    const key = line.replace(/\d+/g, "");
    latest.delete(key);
    latest.set(key, line);
  }
  return [...latest.values()].slice(-count).map((line) => line.slice(0, LONGEST_LINE));
}

/** The lines with which it has exited. */
export function lastWords(journal: string): string[] {
  return latestOfEach(
    linesOf(journal).filter((line) => LAST_WORDS.test(line)),
    3,
  );
}

/** Its latest complaints, whether or not it has exited. */
export function relevantLines(journal: string): string[] {
  const all = linesOf(journal);
  const troubled = all.filter(
    (line) => /error|fatal|fail|rejected|panic|^[EF]\d{4} /i.test(line) && !/modprobe/.test(line),
  );
  return latestOfEach(troubled.length > 0 ? troubled : all, 8);
}

/** Where containerd has said why it exited, if it is what ended k3s. */
export function containerdLogOf(journal: string): string | undefined {
  if (!lastWords(journal).some((line) => line.includes("containerd exited"))) return undefined;
  return /Logging containerd to ([^"\n]+)/.exec(journal)?.[1];
}

/** containerd ends with a plain line that starts with its name, after warnings about plugins that it does not need. */
export function containerdCause(log: string): string | undefined {
  const all = linesOf(log);
  const cause = all.findLast((line) => /^(containerd|panic): |level=fatal/.test(line)) ?? all.at(-1);
  return cause?.slice(0, LONGEST_LINE);
}
