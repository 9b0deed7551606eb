// Large files wait beside the ledger, verified, until the moment that they are put in place.
import pLimit from "p-limit";
import { progress, withHeartbeat } from "../../common/report";
import { LEDGER_DIRECTORY } from "../../ledger/ledger";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { sh } from "../../ssh/shell";
import { isUrl, verifiedFile } from "./download";

export const STAGING_DIRECTORY = `${LEDGER_DIRECTORY}/staged`;

const uploading = pLimit(8);

export function stagedPath(sha256: string): string {
  return `${STAGING_DIRECTORY}/${sha256}`;
}

function hasHash(path: string, sha256: string): Script {
  return sh`[ -f ${path} ] && [ "$(sha256sum <${path})" = ${`${sha256}  -`} ]`;
}

/** The URL goes in on standard input, since it may hold a password. BusyBox's wget takes it only as an argument. */
export function fetchScript(url: string, path: string): Script {
  const refusal = "BusyBox's wget would show the mirror's password to every user. Install curl, or unset fetchOnNodes.";
  const { username, password } = new URL(url);
  return sh`if command -v curl >/dev/null; then printf 'url = %s\n' ${url} | curl -fsSL --retry 3 -o ${path} -K -
elif wget --version >/dev/null 2>&1; then printf '%s\n' ${url} | wget -q -O ${path} -i -
else ${username || password ? sh`echo ${refusal} >&2; exit 1` : sh`wget -q -O ${path} ${url}`}; fi`;
}

export interface Delivery {
  name: string;
  sha256: string;
  /** A URL or a path on the user's machine. */
  location: string;
  /** Where it is going. Nothing is sent when it is there already. */
  destination: string;
  fetchOnNode?: boolean;
  /** Looks at a file that had to be sent. Its first request is answered just after the file is verified. */
  inspect?: () => Promise<void>;
}

/** What has been verified in the staging directory, which only root can reach. Hashing k3s and its images takes seconds. */
const verified = new WeakMap<Machine, Set<string>>();

/** Makes sure that the file is at its destination or at `stagedPath`. */
export async function stage(machine: Machine, file: Delivery): Promise<void> {
  const staged = stagedPath(file.sha256);
  const partial = `${staged}.partial`;
  const known = verified.get(machine) ?? new Set();
  verified.set(machine, known);
  const isStaged = known.has(staged) ? sh`[ -f ${staged} ]` : hasHash(staged, file.sha256);
  const look = sh`{ ${isStaged}; } || { ${hasHash(file.destination, file.sha256)}; } || { mkdir -p ${STAGING_DIRECTORY}; echo absent; }`;
  if ((await machine.run(`looking for ${file.name}`, look, 600)) === "") return;

  const step = `sending ${file.name}`;
  progress(machine.name, step);
  try {
    if (file.fetchOnNode && isUrl(file.location)) {
      await withHeartbeat(
        machine.name,
        () => step,
        machine.run(`fetching ${file.name} with curl or wget`, fetchScript(file.location, partial), 3600),
      );
    } else {
      const local = await verifiedFile(file.location, file.sha256);
      await uploading(() => machine.upload(step, local, partial));
    }
    const accept = sh`${hasHash(partial, file.sha256)} || { echo "the checksum does not match after the transfer" >&2; exit 1; }
chmod 700 ${partial}; mv ${partial} ${staged}`;
    await Promise.all([machine.run(`checking ${file.name}`, accept, 600), file.inspect?.()]);
    known.add(staged);
  } catch (error) {
    await machine.attempt("tidying", sh`rm -f ${partial}`).catch(() => undefined);
    throw error;
  }
}
