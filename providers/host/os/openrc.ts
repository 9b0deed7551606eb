// OpenRC as the service manager. Services are asked for by systemd's names, which is how stacks and ledgers have them.
import { file, HEADER, symlink } from "../../ledger/file";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import { hasComeUp, logOf, logSince, MARK_START, readLog } from "./openrc-log";
import { LOCAL_SCRIPTS, openrcMounts } from "./openrc-mounts";
import type { K3sService, ServiceFiles, ServiceManager, ServiceStatus } from "./service-manager";
import { renderEnvironment } from "./systemd";

export const INIT_SCRIPTS = "/etc/init.d";
/** It comes before k3s's own command line. */
export const LAUNCHER = "/etc/rancher/k3s/launch.sh";
const STATE = "/run/openrc";
const RELOAD = ["rc-update", "--update"];
const SWAP_SERVICES = ["zram-init", "zramswap", "dphys-swapfile"];
const LEAVING = "/run/k3s-pulumi.leaving";
const STOP_SECONDS = 90;

export function openrcName(unit: string): string {
  return unit === "NetworkManager.service" ? "networkmanager" : unit.replace(/\.service$/, "");
}

/** The places that k3s's own installer uses. */
function filesOf(unit: string): ServiceFiles {
  const name = openrcName(unit);
  return {
    definition: `${INIT_SCRIPTS}/${name}`,
    environment: `/etc/rancher/k3s/${name}.env`,
    atBoot: `/etc/runlevels/default/${name}`,
  };
}

/** The health check is a timer that every OpenRC machine has, unlike cron and logrotate. */
export function renderInitScript({ name: unit, role, binary }: Omit<K3sService, "env">): string {
  const name = openrcName(unit);
  return `#!/sbin/openrc-run
${HEADER}
description="k3s ${role}"
supervisor=supervise-daemon
command=/bin/sh
command_args="${LAUNCHER} ${binary} ${role}"
pidfile=/run/${name}.pid
output_log=${logOf(name)}
error_log=${logOf(name)}
respawn_delay=5
respawn_max=0
respawn_period=86400
retry=TERM/${STOP_SECONDS}/KILL/5
# Containers outlive a restart.
rc_cgroup_cleanup=no

# /etc/conf.d/${name} can set these two.
: "\${healthcheck_timer:=300}" "\${log_bytes:=20000000}"

depend() {
	want cgroups modules sysctl
	use net dns
	after firewall containerd crio docker
}

start_pre() {
	checkpath --file --mode 0600 "$output_log"
}

healthcheck() {
	if [ "$(stat -c %s "$output_log")" -gt "$log_bytes" ]; then
		cp -p "$output_log" "$output_log.1"
		true >"$output_log"
	fi
	return 0
}
`;
}

function renderLauncher(environment: string): string {
  return `${HEADER}# OpenRC starts k3s through this, and again whenever it exits.
[ ! -e ${LEAVING} ] || exit 0
${MARK_START.toString()}
# The service "local" runs these too, but late, and only if it is enabled.
for script in ${LOCAL_SCRIPTS}/k3s-pulumi-*.start; do
  [ ! -e "$script" ] || "$script" || exit
done
{ ulimit -n 1048576 || ulimit -n "$(ulimit -Hn)"; ulimit -u unlimited; ulimit -c unlimited; } 2>/dev/null
set -a
[ ! -e ${environment} ] || . ${environment}
exec "$@"
`;
}

const rcService = (name: string, verb: string): Script => sh`rc-service -q ${name} ${verb}`;
const isStarted = (name: string): Script => sh`${rcService(name, "status")} >/dev/null 2>&1`;

function statusScript(name: string): Script {
  const options = `${STATE}/options/${name}`;
  return sh`[ ! -x ${INIT_SCRIPTS}/${name} ] || echo exists
for link in /etc/runlevels/*/${name}; do [ ! -L "$link" ] || echo enabled; done
[ ! -L ${STATE}/starting/${name} ] || echo active
${isStarted(name)} || exit 0
echo active
echo "restarts $(cat ${options}/start_count 2>/dev/null)"
[ ! -e ${options}/child_pid ] || [ -d "/proc/$(cat ${options}/child_pid)" ] || exit 0
if ${name.startsWith("k3s") ? hasComeUp(name) : sh`:`}; then echo running; fi`;
}

export function parseStatus(output: string): ServiceStatus {
  const has = (word: string): boolean => output.split("\n").includes(word);
  return {
    exists: has("exists"),
    installable: true,
    masked: false,
    enabled: has("enabled"),
    active: has("active"),
    running: has("running"),
    restarts: Number(/^restarts (\d+)$/m.exec(output)?.[1] ?? 0),
  };
}

const disable = (name: string): Script => sh`rm -f /etc/runlevels/*/${name}`;

/** OpenRC cannot stop a k3s whose script was deleted, or whose supervisor was killed. */
function stopK3s(name: string): Script {
  const isLeft = sh`grep -qsE '^(supervise-daemo|k3s)' /proc/"$pid"/comm`;
  return sh`pids=$(cat /run/${name}.pid ${STATE}/options/${name}/child_pid 2>/dev/null) || :
${rcService(name, "stop")} >/dev/null 2>&1 || :
for pid in $pids; do
  ! ${isLeft} || kill "$pid" || :
  waited=0
  while ${isLeft}; do
    [ $((waited += 1)) -lt ${STOP_SECONDS} ] || kill -9 "$pid" || :
    sleep 1
  done
done
rm -rf /run/${name}.pid ${STATE}/started/${name} ${STATE}/failed/${name} ${STATE}/options/${name} ${STATE}/daemons/${name}`;
}

/** Shims are found by their socket as well, because OpenRC gives a service no cgroup in some of its modes. */
function killK3s(name: string): Script {
  return sh`${disable(name)}
${stopK3s(name)}
for round in 1 2 3 4 5 6 7 8 9 10; do
  left=$(grep -lsE ':/(kubepods|(openrc\.)?k3s(-agent)?$)' /proc/[0-9]*/cgroup | cut -d/ -f3)
  for pid in $(grep -lsx containerd-shim /proc/[0-9]*/comm | cut -d/ -f3); do
    if [ /proc/"$pid"/ns/net -ef /proc/self/ns/net ] && grep -qs /run/k3s/ /proc/"$pid"/cmdline; then left="$left $pid"; fi
  done
  [ -n "$left" ] || break
  kill -9 $left 2>/dev/null || :
  [ "$round" = 1 ] || sleep 0.2
done
rm -f ${logOf(name)} ${logOf(name)}.1`;
}

/** A service that has crashed counts as started until it is stopped. */
function restartUnlessStarted(name: string, stop: Script): Script {
  return sh`${isStarted(name)} || [ -L ${STATE}/starting/${name} ] || {
${stop}
${rcService(name, "start")} >&2
}`;
}

export const openrc: ServiceManager = {
  async status(machine, unit) {
    const name = openrcName(unit);
    return parseStatus(await machine.run(`looking at ${name}`, statusScript(name)));
  },

  isActive: (...units) => sh`{ ${units.map((unit) => sh`${isStarted(openrcName(unit))} ||`)} false; }`,

  set(unit, { enabled, active }) {
    const name = openrcName(unit);
    return lines(
      active === false && rcService(name, "stop"),
      enabled === false && disable(name),
      enabled === true && sh`rc-update -q add ${name} default`,
      active === true && restartUnlessStarted(name, sh`${rcService(name, "zap")} >/dev/null`),
    );
  },

  start: (unit) => restartUnlessStarted(openrcName(unit), stopK3s(openrcName(unit))),
  stop: (unit, options) => lines(options?.disable && disable(openrcName(unit)), stopK3s(openrcName(unit))),
  reset: (unit) => stopK3s(openrcName(unit)),
  killK3s: (unit) => killK3s(openrcName(unit)),

  mainProcess(unit) {
    const read = sh`pid=$(cat ${STATE}/options/${openrcName(unit)}/child_pid 2>/dev/null)`;
    return sh`if ${read} && [ -d /proc/"$pid" ]; then echo "$pid"; else echo 0; fi`;
  },

  log: (unit, since, count = 300) => ({
    script: logSince(openrcName(unit), Number(since), count),
    command: `less ${logOf(openrcName(unit))}`,
  }),
  readLog: (machine, unit, range) => readLog(machine, openrcName(unit), range),
  describe: (unit) => [sh`rc-service ${openrcName(unit)} status`, sh`rc-status --all`],

  commands: {
    reload: RELOAD,
    reloadFor: (path) => (/^\/etc\/(init|conf)\.d\//.test(path) ? RELOAD : undefined),
    restartIfActive: (unit) => ["rc-service", "--ifexists", "--ifstarted", openrcName(unit), "restart"],
    reloadIfActive: (unit) => [
      ...["sh", "-c", 'rc-service --ifexists --ifstarted "$0" reload || rc-service "$0" restart'],
      openrcName(unit),
    ],
  },

  filesOf,

  k3sFiles({ env, ...service }) {
    const { definition, environment, atBoot } = filesOf(service.name);
    const hasEnvironment = Object.keys(env).length > 0;
    return {
      definition: [
        ...(hasEnvironment ? file(environment, renderEnvironment(env), { mode: "0600", exclusive: true }) : []),
        ...file(LAUNCHER, renderLauncher(environment), { exclusive: true }),
        ...file(definition, renderInitScript(service), { mode: "0755", exclusive: true, reload: RELOAD }),
      ],
      atBoot: symlink(atBoot, definition, { exclusive: true }),
    };
  },

  withoutRestarts: () => file(LEAVING, HEADER, { exclusive: true }),

  boot: {
    reboot: sh`if grep -qx openrc-init /proc/1/comm; then openrc-shutdown --reboot now; else reboot; fi`,
    wait: sh`timeout 120 sh -c ${`while [ -d ${STATE}/rc.starting ]; do sleep 1; done`}`,
    rcLocalPath: () => Promise.resolve(undefined),
    rcLocalBeforeK3s: () => [],
    commandsBeforeK3s: (description, commands) =>
      file(
        `${LOCAL_SCRIPTS}/k3s-pulumi-guest.start`,
        `#!/bin/sh\n${HEADER}# ${description}\n${commands.join("\n")}\n`,
        {
          mode: "0755",
          exclusive: true,
        },
      ),
  },

  mounts: openrcMounts,

  swap: {
    listSources: sh`for name in ${SWAP_SERVICES}; do [ ! -x ${INIT_SCRIPTS}/"$name" ] || echo "$name"; done`,
    statesFor: (sources) =>
      SWAP_SERVICES.filter((name) => sources.split("\n").includes(name)).map((name) => [
        `${name}.service`,
        { enabled: false, active: false },
      ]),
    // A zram device comes back with its service.
    start: () => sh`false`,
  },
};
