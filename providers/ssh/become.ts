// From the SSH user's shell to root's: with sudo, doas or su.
import type { Script } from "./shell";
import { sh } from "./shell";
import type { Login } from "./target";
import { detachedShell } from "./terminal";

export interface Marks {
  /** What sudo is told to prompt with. */
  prompt: string;
  /** What root prints, with `READY` and the connection's addresses, before its shell starts to read. */
  ready: string;
}

/** Root adds it to the mark, because sudo quotes the whole command line when it refuses. */
export const READY = "-as-root";

/** What sudo and doas say when they would go on with a terminal. */
export const ASKS_FOR_TERMINAL = /must have a tty|^doas: (Authentication|Authorization|a tty is) required/m;

/** sudo and doas ask for the user's own password, and su for root's. */
export function becomePassword({ become, sudoPassword, password }: Login): string | undefined {
  return sudoPassword ?? (become === "su" ? undefined : password);
}

export function needsTerminal(login: Login): boolean {
  return login.become === "su" || (login.become === "doas" && becomePassword(login) !== undefined);
}

/** One line, so that the user's shell has read all of it before sudo looks for a password. */
export function becomeRoot({ become }: Login, { prompt, ready }: Marks, onTerminal: boolean): Script {
  // Only sudo says who logged in, so the others are made to look like it.
  const announce = sh`export SUDO_USER="$2" && echo "$0"${READY} "$1"`;
  const shell = onTerminal ? detachedShell(announce) : sh`${announce} && exec sh`;
  const ways = {
    sudo: sh`exec sudo -S -p ${prompt} sh "$@"`,
    doas: sh`exec doas ${onTerminal ? [] : "-n"} sh "$@"`,
    su: sh`exec su -s /bin/sh -- root "$@"`,
  };
  const hasOnlyDoas = sh`! command -v sudo >/dev/null && command -v doas >/dev/null`;
  const way = become ? ways[become] : sh`if ${hasOnlyDoas}; then ${ways.doas}; else ${ways.sudo}; fi`;
  const prepare = sh`export LC_ALL=C; set -- -c ${shell.toString()} ${ready} "$SSH_CONNECTION" "$USER"`;
  return sh`${prepare}; if [ "$(id -u)" = 0 ]; then exec sh "$@"; else ${way}; fi`;
}

/** The program behind each password prompt in what has been printed so far. */
export function promptsIn(printed: string, { become }: Login, { prompt }: Marks): string[] {
  const prompts = { sudo: prompt, doas: String.raw`^doas \(.*\) password:`, su: "^Password:" };
  const programs = become ? [become] : (["sudo", "doas"] as const);
  return programs.flatMap((program) => printed.match(new RegExp(prompts[program], "gm"))?.map(() => program) ?? []);
}
