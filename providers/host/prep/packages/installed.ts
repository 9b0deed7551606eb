// The packages that we installed. Only the machine learns which came along, so it keeps those lists beside the ledger.
import * as z from "zod";
import type { Kind } from "../../../ledger/kind";
import { UNDO_STAGE } from "../../../ledger/kind";
import { LEDGER_DIRECTORY } from "../../../ledger/ledger";
import type { Script } from "../../../ssh/shell";
import { lines, sh } from "../../../ssh/shell";
import type { Manager, ManagerName } from "../distributions";
import { MANAGERS } from "../distributions";
import { PATIENTLY } from "./patiently";

export interface WantedPackages {
  manager: ManagerName;
  required: string[];
  /** Tried once, and then left out if the machine cannot get them. */
  optional: string[];
  /** Optional ones whose command the machine has. */
  present: string[];
}

interface FoundPackages {
  missing: string[];
  added: string[];
  needed: string[];
  unavailable: string[];
  interrupted: boolean;
}

const LISTS = `${LEDGER_DIRECTORY}/packages`;
const STEP_SECONDS = 1800;

/**
 * The lists: `before` exists during an installation, `added` is what ours brought, `removed` what we took away again,
 * `needed` what others kept us from taking away, `configured` what had left configuration here before us, and
 * `unavailable` what could not be had.
 */
function prelude(manager: Manager): Script {
  return sh`export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
mkdir -p ${LISTS}; cd ${LISTS}; touch added removed configured unavailable
installed() { ${manager.list}; }
among() { grep -xFf "$1" || :; }
except() { grep -vxFf "$1" || :; }
note_added() { [ ! -e before ] || { installed | except before >>added; rm before; }; }
${PATIENTLY}
${manager.finishInterrupted ? sh`[ ! -e before ] || patiently ${manager.finishInterrupted}` : []}
note_added`;
}

function install(manager: Manager, required: string[], optional: string[]): Script {
  const oneByOne = sh`for name in ${optional}; do add "$name" 2>/dev/null || echo "$name" >>unavailable; done`;
  return lines(
    sh`attempt() { installed >next && mv next before && ${manager.install} "$@"; }
add() { result=0; patiently attempt "$@" || result=1; note_added; return $result; }`,
    manager.leftovers && sh`${manager.leftovers.list} | except removed | except added >>configured`,
    manager.refresh && sh`patiently ${manager.refresh} || :`,
    required.length > 0 && sh`add ${required}`,
    optional.length > 1 && sh`add ${optional} 2>/dev/null || ${oneByOne}`,
    optional.length === 1 && oneByOne,
  );
}

/** Removes what we added, but for `kept` and what any package still needs. */
function remove(manager: Manager, dropped: string[], kept: string[]): Script {
  // A kept package may go by another name on the machine, so unless the manager can tell, what came along stays for now.
  const unneeded = manager.unneeded ?? (kept.length > 0 ? sh`printf '%s\n' "$@"` : sh`installed`);
  return sh`unneeded() { ${unneeded}; }
printf '%s\n' ${kept} >kept
installed | among added >ours
${manager.keep ? sh`for name in $(among ours <kept); do patiently ${manager.keep} "$name"; done` : []}
unneeded $(printf '%s\n' ${dropped} | among ours) | among ours | except kept >going
last=
while left=$(installed | among going) && [ -n "$left" ] && [ "$left" != "$last" ]; do
  last=$left
  patiently ${manager.remove} $left || for name in $left; do patiently ${manager.remove} "$name" || :; done
done
installed >now; except now <added >>removed; among now <added >next; mv next added
printf '%s\n' ${dropped} | among added >needed`;
}

function purge({ leftovers }: Manager): Script | undefined {
  return (
    leftovers &&
    sh`purge() { ${leftovers.purge}; }
for name in $(${leftovers.list} | among removed | except configured); do patiently purge "$name"; done`
  );
}

const saved = z.object({
  manager: z.enum(Object.keys(MANAGERS) as ManagerName[]),
  /** All that we ever asked the package manager for. */
  asked: z.array(z.string()),
});

export const packagesKind: Kind<WantedPackages, FoundPackages, z.output<typeof saved>> = {
  name: "packages",
  saved,
  // After the files, some of which were the packages' own before we replaced them.
  undoStage: UNDO_STAGE.usual + 10,

  async observe(machine, _id, { want }) {
    const names = want ? [...want.required, ...want.optional.filter((name) => !want.present.includes(name))] : [];
    const output = await machine.run(
      "asking for packages",
      sh`has() { ${want ? MANAGERS[want.manager].has : sh`:`}; }
for name in ${names}; do has "$name" || echo "missing:$name"; done
cd ${LISTS} 2>/dev/null || exit 0
grep -s . added needed unavailable /dev/null || :
[ ! -e before ] || echo interrupted:`,
    );
    const listed = (list: string): string[] =>
      output.split("\n").flatMap((line) => (line.startsWith(`${list}:`) ? line.slice(list.length + 1) : []));
    return {
      missing: listed("missing"),
      added: listed("added"),
      needed: listed("needed"),
      unavailable: listed("unavailable"),
      interrupted: listed("interrupted").length > 0,
    };
  },

  change(_id, want, found, before) {
    const manager: Manager = MANAGERS[want.manager];
    const all = [...want.required, ...want.optional];
    const required = want.required.filter((name) => found.missing.includes(name));
    const optional = want.optional.filter((name) => found.missing.includes(name) && !found.unavailable.includes(name));
    const missing = [...required, ...optional];
    const unwanted = before?.asked.filter((name) => !all.includes(name)) ?? [];
    const dropped = unwanted.filter((name) => found.added.includes(name) && !found.needed.includes(name));
    if (missing.length + dropped.length === 0 && !found.interrupted) return undefined;
    return {
      what:
        missing.length > 0
          ? `packages are missing: ${missing.join(" ")}`
          : dropped.length > 0
            ? `packages are no longer wanted: ${dropped.join(" ")}`
            : "a package installation was interrupted",
      saved: { manager: want.manager, asked: [...new Set([...(before?.asked ?? []), ...missing])] },
      script: sh`(${lines(
        prelude(manager),
        dropped.length > 0 && remove(manager, unwanted, all),
        missing.length > 0 && install(manager, required, optional),
      )})`,
      seconds: STEP_SECONDS,
    };
  },

  // Purging can delete a package's data, so it waits until the whole machine is given back.
  undo(_id, _found, { manager: name, asked }) {
    const manager: Manager = MANAGERS[name];
    return {
      what: "removing the packages that we installed",
      script: sh`(${lines(prelude(manager), remove(manager, asked, []), purge(manager))})
rm -rf ${LISTS}`,
      seconds: STEP_SECONDS,
    };
  },
};
