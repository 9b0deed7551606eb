// The one place where the model meets the product's inner files: it takes over logging in and downloading.
import { hash } from "node:crypto";
import { vi } from "vitest";
import { Failure } from "../../providers/common/report";
import * as download from "../../providers/host/artifacts/download";
import { endRuns } from "../../providers/procedures/run";
import * as logIn from "../../providers/ssh/log-in";
import { loginError, Unreachable } from "../../providers/ssh/login-errors";
import { disconnectAll } from "../../providers/ssh/pool";
import { HOST_KEY_MARK } from "../../providers/ssh/ssh-command";
import * as sshCommand from "../../providers/ssh/ssh-command";
import type { Login } from "../../providers/ssh/target";
import type { Link } from "./connection";

export type { Connection } from "../../providers/ssh/connection";
export type { Login };

export const noAnswer = (name: string, login: Login): Error =>
  loginError(name, login, `ssh: connect to host ${login.host} port 22: Connection timed out`);

export const hostKeyChanged = (name: string, login: Login, shown: string): Error =>
  loginError(name, login, `${HOST_KEY_MARK} ${shown}\nHost key verification failed.`);

export const linkLost = (name: string, step: string): Error =>
  new Unreachable(`${name}: ${step}: the SSH connection was lost.`);

export async function endProcess(): Promise<void> {
  await disconnectAll();
  endRuns();
}

/** Gives the function that undoes it. */
export function attach(link: Link): () => void {
  const { readText, verifiedFile, isUrl } = download;
  const fetch = async (url: string): Promise<string> => {
    const content = link.releases.get(url);
    if (content === undefined) throw new Failure(`Cannot download ${url}: the server answered 404.`);
    return content;
  };
  // The URL itself stands for the cached file, and an upload reads it from the releases.
  const cache = async (url: string, sha256: string): Promise<string> => {
    if (hash("sha256", await fetch(url)) === sha256) return url;
    throw new Failure(`Cannot download ${url}: what arrived does not match the checksum.`);
  };
  const spies = [
    vi.spyOn(logIn, "logIn").mockImplementation((name, login) => link.logIn(name, login)),
    vi.spyOn(sshCommand, "sshRoute").mockImplementation(async ({ host }) => ({ hostname: host, proxied: false })),
    vi.spyOn(download, "readText").mockImplementation((from) => (isUrl(from) ? fetch(from) : readText(from))),
    vi
      .spyOn(download, "verifiedFile")
      .mockImplementation((from, sum) => (isUrl(from) ? cache : verifiedFile)(from, sum)),
  ];
  // Vitest keeps every spy, and without the reset also its calls and with them the whole world.
  return () => spies.forEach((spy) => spy.mockReset().mockRestore());
}
