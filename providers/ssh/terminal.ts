// A root shell behind a terminal, which su, doas and sudo's requiretty insist on. Bytes must pass it unchanged.
import type { Script } from "./shell";
import { sh } from "./shell";

/** Without `-e none`, ssh would take `~.` in a file for the order to hang up. */
export const TERMINAL_OPTIONS = ["-tt", "-e", "none"];

const RAW_MODE = sh`stty raw -echo -iexten`;

/** The remote command: it prints `mark` once input is safe to send, and runs one line. Every login shell can parse it. */
export function runOneLine(mark: string): Script {
  return sh`sh -c ${sh`${RAW_MODE} && echo ${mark} && read -r line && eval "$line"`.toString()}`;
}

/**
 * Runs `announce` and then a shell, as root. sudo's use_pty has put a second terminal in between.
 * With its output elsewhere, the shell is not interactive. In a session of its own, its programs cannot prompt on the
 * terminal, and a lost connection does not end them.
 */
export function detachedShell(announce: Script): Script {
  return sh`${RAW_MODE} && setsid base64 </dev/null && ${announce} && setsid sh 4>&1 >/dev/null 2>&1; exit`;
}

/** Defines `framed COMMAND…`, which sends the command's output so that `unframe` can tell it from a `wall` message. */
export function defineFramed(start: string, end: string): Script {
  return sh`framed() { frame=$("$@" 4>&- | base64); printf '%s%s%s' ${start} "$frame" ${end} >&4; }`;
}

/** What `framed` was given, from all that came up to the frame's end. Nothing if other text got into the frame. */
export function unframe(received: string, start: string): Buffer | undefined {
  const at = received.indexOf(start);
  const frame = received.slice(at + start.length);
  return at < 0 || /[^A-Za-z0-9+/=\r\n]/.test(frame) ? undefined : Buffer.from(frame, "base64");
}
