// Upgrading all of a machine's packages with its own package manager. Nothing here is in the ledger or ever undone.
import { Failure } from "../common/report";
import type { Machine } from "../ssh/machine";
import type { Script } from "../ssh/shell";
import { lines, sh } from "../ssh/shell";
import { managerOf } from "./prep/distributions";
import { PATIENTLY } from "./prep/packages/patiently";
import { surveyOf } from "./prep/survey";

const REFRESH_SECONDS = 900;
const UPGRADE_SECONDS = 7200;

export interface Patcher {
  /** Fetches the repositories' indexes, and prints the names of the packages that have upgrades. */
  pending: Script;
  /** Asks nothing, removes nothing of its own accord, and keeps edited config files. */
  upgrade: Script;
  /** Prints each installed package's name and version. */
  versions: Script;
  /** Succeeds when the manager itself says that the machine needs a reboot. */
  asksForReboot?: Script;
}

const PRELUDE = sh`export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 UCF_FORCE_CONFFOLD=1 APT_LISTCHANGES_FRONTEND=none
${PATIENTLY}`;

const aptGet = sh`apt-get -qy -o Acquire::Retries=2 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold`;

/** rpm moves an edited file aside as .rpmsave unless its package says otherwise. This makes the new one the .rpmnew. */
function keepingEdits(upgrade: Script): Script {
  return sh`began=$(mktemp); result=0
${upgrade} || result=1
find /etc -name '*.rpmsave' -cnewer "$began" | while IFS= read -r saved; do
  path=\${saved%.rpmsave}
  if [ -f "$path" ]; then mv "$path" "$path.rpmnew"; mv "$saved" "$path"; fi
done
rm "$began"; exit $result`;
}

const rpmVersions = sh`rpm -qa --qf '%{NAME} %{VERSION}-%{RELEASE}\n'`;

/** `check-update` exits with 100 when there are upgrades. As Fedora sets it up, it would pass over a dead repository. */
const yumLike = (tool: string): Patcher => ({
  pending: sh`patiently ${tool} -y clean expire-cache
listed=$(${tool} -qy '--setopt=*.skip_if_unavailable=0' check-update) || [ $? = 100 ]
printf '%s\n' "$listed" | sed -En '/^Obsoleting/q; s/^([^ ]+)\.(noarch|x86_64|i686|aarch64|armv7hl|s390x)( .*)?$/\1/p'`,
  upgrade: keepingEdits(sh`patiently ${tool} -y upgrade`),
  versions: rpmVersions,
  asksForReboot: sh`{ needs-restarting -r; ${tool} -C needs-restarting -r; } 2>&1 | grep -q 'Reboot is required'`,
});

export const PATCHERS = {
  "apt-get": {
    pending: sh`patiently ${aptGet} -o APT::Update::Error-Mode=any update
patiently apt-get -s --with-new-pkgs upgrade
printf '%s\n' "$output" | sed -En 's/^(Inst|Conf) ([^ ]+).*/\2/p'`,
    upgrade: sh`patiently dpkg --force-confdef --force-confold --configure -a
patiently ${aptGet} --with-new-pkgs upgrade`,
    versions: sh`dpkg-query -Wf '\${db:Status-Status} \${Package} \${Version}\n' | sed -n 's/^installed //p'`,
  },
  dnf: yumLike("dnf"),
  yum: yumLike("yum"),
  zypper: {
    pending: sh`patiently zypper --non-interactive refresh
patiently zypper --non-interactive --quiet list-updates
printf '%s\n' "$output" | grep '^v' | cut -d'|' -f3 | tr -d ' '`,
    // 102 and 103 are successes that ask for a reboot, or for zypper to be run again.
    upgrade: sh`update() { zypper --non-interactive update || case $? in 102) ;; 103) zypper --non-interactive update ;; *) false ;; esac; }
${keepingEdits(sh`patiently update`)}`,
    versions: rpmVersions,
  },
  // The indexes go to a copy: on Arch, new ones without a full upgrade can break the system.
  pacman: {
    pending: sh`copy=$(mktemp -d); trap 'rm -rf "$copy"' EXIT
chmod 755 "$copy"; ln -s "$(pacman-conf DBPath)/local" "$copy/local"
patiently pacman -Sy --dbpath "$copy" --logfile /dev/null
pacman -Qu --dbpath "$copy" | grep -v ignored | cut -d' ' -f1`,
    upgrade: sh`patiently pacman -Syu --noconfirm`,
    versions: sh`pacman -Q`,
  },
  apk: {
    pending: sh`patiently apk update
patiently apk upgrade --simulate
printf '%s\n' "$output" | sed -En 's,^\( *[0-9]+/[0-9]+\) (Upgrading|Installing|Replacing) ([^ @]+).*,\2,p'`,
    upgrade: sh`patiently apk upgrade`,
    versions: sh`awk -F : '$1 == "P" { name = $2 } $1 == "V" { print name, $2 }' /lib/apk/db/installed`,
  },
} satisfies Record<string, Patcher>;

export async function pendingUpgrades(machine: Machine, { pending }: Patcher): Promise<string[]> {
  const names = await machine.run("looking for upgrades", lines(PRELUDE, pending), REFRESH_SECONDS);
  return [...new Set(names.split("\n").filter(Boolean))].sort();
}

/** A package such as the kernel can be installed in several versions. */
function versionsIn(listing: string): Map<string, string[]> {
  const rows = [...new Set(listing.split("\n").filter(Boolean))].map((line) => line.split(" "));
  const byName = Map.groupBy(rows, ([name = ""]) => name);
  return new Map([...byName].map(([name, same]) => [name, same.map(([, version = ""]) => version)]));
}

/** One line for each package that differs, such as "openssl 3.0.15 → 3.0.17". */
export function packageChanges(before: string, after: string): string[] {
  const [was, is] = [versionsIn(before), versionsIn(after)];
  return [...new Set([...was.keys(), ...is.keys()])].sort().flatMap((name) => {
    const gone = (was.get(name) ?? []).filter((version) => !is.get(name)?.includes(version)).join(", ");
    const come = (is.get(name) ?? []).filter((version) => !was.get(name)?.includes(version)).join(", ");
    if (gone && come) return `${name} ${gone} → ${come}`;
    return come ? `${name} ${come} installed` : gone ? `${name} ${gone} removed` : [];
  });
}

/** `report` gets the changes even when the upgrade fails halfway. */
export async function upgradePackages(
  machine: Machine,
  { upgrade, versions }: Patcher,
  report: (changes: string[]) => void,
): Promise<void> {
  const step = "upgrading packages";
  const before = await machine.run("listing packages", versions);
  const result = await machine.attempt(step, lines(PRELUDE, upgrade), UPGRADE_SECONDS);
  report(packageChanges(before, await machine.run("listing packages", versions)));
  machine.outputOf(step, result);
}

/** By the time of its installation and not by its version, since a machine may be set to boot an older kernel. */
const KERNEL_SINCE_BOOT = sh`booted=$(sed -n 's/^btime //p' /proc/stat)
for kernel in /boot/vmlinu[xz]* /boot/Image* /usr/lib/modules/*/vmlinuz; do
  if [ -f "$kernel" ] && [ "$(stat -L -c %Z "$kernel")" -gt "$booted" ]; then echo 'a new kernel is installed'; exit; fi
done`;

/** Why the machine needs a reboot, if it does. */
export async function rebootReason(machine: Machine, { asksForReboot }: Patcher): Promise<string | undefined> {
  const script = lines(
    sh`for mark in /run/reboot-required /run/reboot-needed; do if [ -e $mark ]; then echo "$mark exists"; exit; fi; done`,
    !machine.facts.container && KERNEL_SINCE_BOOT,
    asksForReboot && sh`if ${asksForReboot}; then echo 'its package manager asks for it'; fi`,
  );
  return (await machine.run("asking whether it needs a reboot", script)).trim() || undefined;
}

/** Those of MicroOS, Fedora CoreOS, other bootable containers, and Flatcar. */
const UPDATERS = ["transactional-update", "rpm-ostree upgrade", "bootc upgrade", "update_engine_client -update"];

async function ownUpdater(machine: Machine): Promise<string | undefined> {
  const look = sh`for updater in ${UPDATERS}; do ! command -v "\${updater%% *}" >/dev/null || echo "$updater"; done`;
  return (await machine.run("looking for its updater", look)).split("\n").find(Boolean);
}

export async function patcherOf(machine: Machine): Promise<Patcher> {
  const { commands, traits } = await surveyOf(machine);
  const manager = managerOf(machine.facts.distributions, commands);
  if (manager && traits.has("writableUsr")) return PATCHERS[manager];
  const cause = traits.has("writableUsr")
    ? `it has none of ${Object.keys(PATCHERS).join(", ")}`
    : "its /usr is read-only";
  const updater = await ownUpdater(machine);
  const how = updater ? `with \`${updater}\`` : "its own way";
  throw new Failure(`${machine.name}: cannot be patched, because ${cause}. Update it ${how}, and use \`reboot\`.`);
}
