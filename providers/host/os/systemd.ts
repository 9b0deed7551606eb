// systemd as the service manager.
import { file, HEADER, symlink } from "../../ledger/file";
import type { Script } from "../../ssh/shell";
import { lines, sh } from "../../ssh/shell";
import type { K3sService, ServiceManager, ServiceState, ServiceStatus } from "./service-manager";
import { systemdMounts } from "./systemd-mounts";

export const UNITS = "/etc/systemd/system";
const RELOAD = ["systemctl", "daemon-reload"];
const BEFORE_K3S = "[Unit]\nBefore=k3s.service k3s-agent.service\n";
const SWAP_SERVICES = ["zramswap.service", "dphys-swapfile.service", "zram-config.service"];

/** What `systemctl enable` makes. Writing it ourselves spares that command's slow reload. */
export function bootLinkOf(unit: string): string {
  return `${UNITS}/multi-user.target.wants/${unit}`;
}

export function parseUnit(output: string): ServiceStatus {
  const property = (name: string): string => new RegExp(`^${name}=(.*)$`, "m").exec(output)?.[1] ?? "";
  const fileState = property("UnitFileState");
  return {
    exists: property("LoadState") !== "not-found",
    installable: !["static", "generated", "transient", "indirect", "alias"].includes(fileState),
    masked: fileState.startsWith("masked") || property("LoadState") === "masked",
    enabled: fileState === "enabled",
    active: ["active", "activating", "reloading"].includes(property("ActiveState")),
    running: property("ActiveState") === "active",
    restarts: Number(property("NRestarts")),
  };
}

/** Inside double quotes, systemd's environment files treat only these four characters specially, as a shell does. */
export function renderEnvironment(env: Record<string, string | string[]>): string {
  const assign = (name: string): string =>
    `${name}="${[env[name]]
      .flat()
      .join(",")
      .replace(/["\\$`]/g, "\\$&")}"\n`;
  return HEADER + Object.keys(env).sort().map(assign).join("");
}

export function renderUnit({ name, role, binary }: Omit<K3sService, "env">): string {
  return `${HEADER}[Unit]
Description=k3s ${role}
Documentation=https://docs.k3s.io
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-${UNITS}/${name}.env
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStartPre=-/sbin/modprobe overlay
ExecStart=${binary} ${role}
# A start can wait for other servers, and containers outlive a restart.
TimeoutStartSec=0
KillMode=process
Delegate=yes
Restart=always
RestartSec=5s
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`;
}

/** The script that systemd would run at boot, from `systemctl show`. Distributions differ, and some have none. */
export function rcLocalPath(unit: string): string | undefined {
  return /^LoadState=loaded$/m.test(unit) ? /^ExecStart=\{ path=(\/\S+)/m.exec(unit)?.[1] : undefined;
}

/** How each unit that can switch swap on is kept from it, given `systemctl show`. */
function swapUnitStates(shown: string): [string, Partial<ServiceState>][] {
  return shown.split("\n\n").flatMap((block): [string, Partial<ServiceState>][] => {
    const property = (name: string): string => new RegExp(`^${name}=(.*)$`, "m").exec(block)?.[1] ?? "";
    const [name, fragment] = [property("Id"), property("FragmentPath")];
    if (property("LoadState") !== "loaded" || !fragment || property("SourcePath") === "/etc/fstab") return [];
    if (SWAP_SERVICES.includes(name)) return [[name, { enabled: false, active: false }]];
    // A mask would need the place of the unit's own file.
    if (fragment.startsWith("/etc/")) return [[name, { enabled: false }]];
    // gpt-auto's name for a partition can change from boot to boot.
    const names = fragment.includes("/generator.late/") ? [name, "swap.target"] : [name];
    return names.map((masked) => [masked, { masked: true }]);
  });
}

function stop(name: string, options?: { disable: boolean }): Script {
  const plain = sh`systemctl stop ${name} 2>/dev/null`;
  // systemctl neither disables nor stops a running unit whose file was deleted.
  const disable = sh`systemctl -q disable --now ${name} || { rm -f ${bootLinkOf(name)} && ${plain}; }`;
  const command = options?.disable ? disable : plain;
  return sh`${command} || ! systemctl -q is-active ${name}`;
}

export const systemd: ServiceManager = {
  async status(machine, name) {
    const properties = "LoadState,UnitFileState,ActiveState,NRestarts";
    return parseUnit(await machine.run(`looking at ${name}`, sh`systemctl show -p ${properties} -- ${name}`));
  },

  isActive: (...names) => sh`systemctl -q is-active -- ${names}`,

  set(name, { masked, enabled, active }) {
    const systemctl = (...verb: string[]): Script => sh`systemctl -q ${verb} -- ${name}`;
    return lines(
      masked === false && systemctl("unmask"),
      masked === false && systemctl("unmask", "--runtime"),
      active === false && systemctl("stop"),
      enabled === false && systemctl("disable"),
      enabled === true && systemctl("enable"),
      active === true && systemctl("start"),
      masked === true && systemctl("mask"),
    );
  },

  start: (name) => sh`systemctl start --no-block ${name}`,
  stop,

  reset: (name) => sh`if [ -L /run/systemd/system/${name} ]; then systemctl -q unmask --runtime ${name}; fi
systemctl stop ${name}; systemctl reset-failed ${name} 2>/dev/null || :`,

  // The link goes first, or a reboot before the rest is removed would start k3s again. Processes are found by cgroup
  // from its root, which takes in the pods of any runtime and leaves out those of a guest's own k3s.
  killK3s: (name) => sh`rm -f ${bootLinkOf(name)}
${stop(name)}
for round in 1 2 3 4 5 6 7 8 9 10; do
  left=$(grep -lsE ':/(kubepods|system\.slice/k3s[^/]*\.service)' /proc/[0-9]*/cgroup | cut -d/ -f3)
  [ -n "$left" ] || break
  kill -9 $left 2>/dev/null || :
  [ "$round" = 1 ] || sleep 0.2
done
systemctl stop kubepods.slice 2>/dev/null || :
systemctl reset-failed ${name} 2>/dev/null || :
[ ! -L /run/systemd/system/${name} ] || rm /run/systemd/system/${name}`,

  mainProcess: (name) => sh`systemctl show -p MainPID --value ${name}`,

  log: (name, since, count = 300) => ({
    script: sh`journalctl -q -o cat -n ${count} -u ${name} --since ${`@${since}`}`,
    command: `journalctl -u ${name}`,
  }),

  async readLog(machine, name, { since, lines: count, after }) {
    const range = [
      ...(since ? [`--since=${/^(\d+[smhdw])+$/.test(since) ? `-${since}` : since}`] : []),
      ...(count ? [`--lines=${count}`] : []),
      ...(after ? [`--after-cursor=${after}`] : []),
    ];
    const read = sh`journalctl -q -o short-iso --no-hostname --show-cursor -u ${name} ${range}`;
    const output = await machine.run("reading the journal", read);
    const end = /^-- cursor: (.*)\n/m.exec(output);
    return { text: output.slice(0, end?.index), cursor: end?.[1] };
  },

  describe: (name) => [
    sh`systemctl show -p ActiveState,SubState,Result,NRestarts,ActiveEnterTimestamp,UnitFileState,FragmentPath,DropInPaths,MemoryCurrent ${name}`,
    sh`systemctl list-units --failed`,
  ],

  commands: {
    reload: RELOAD,
    reloadFor: (path) => (path.includes("/systemd/system/") ? RELOAD : undefined),
    restartIfActive: (name) => ["systemctl", "try-restart", "--", name],
    reloadIfActive: (name) => ["systemctl", "try-reload-or-restart", name],
  },

  filesOf: (name) => ({
    definition: `${UNITS}/${name}`,
    environment: `${UNITS}/${name}.env`,
    atBoot: bootLinkOf(name),
  }),

  k3sFiles({ env, ...service }) {
    const path = `${UNITS}/${service.name}`;
    const hasEnvironment = Object.keys(env).length > 0;
    return {
      definition: [
        ...(hasEnvironment ? file(`${path}.env`, renderEnvironment(env), { mode: "0600", exclusive: true }) : []),
        ...file(path, renderUnit(service), { exclusive: true, reload: RELOAD }),
      ],
      atBoot: symlink(bootLinkOf(service.name), path, { exclusive: true }),
    };
  },

  withoutRestarts: (name) =>
    file(`/run/systemd/system/${name}.d/leaving.conf`, "[Service]\nRestart=no\n", { exclusive: true, reload: RELOAD }),

  boot: {
    reboot: sh`systemctl reboot --no-block`,
    wait: sh`timeout 120 systemctl is-system-running --wait`,

    async rcLocalPath(machine) {
      const generator = "systemd/system-generators/systemd-rc-local-generator";
      const show = sh`if [ -x /usr/lib/${generator} ] || [ -x /lib/${generator} ]; then systemctl show -p LoadState,ExecStart rc-local.service; fi`;
      return rcLocalPath(await machine.run("looking at rc-local.service", show));
    },

    rcLocalBeforeK3s: () => file(`${UNITS}/rc-local.service.d/k3s-pulumi.conf`, BEFORE_K3S, { exclusive: true }),

    commandsBeforeK3s(description, commands) {
      const name = "k3s-pulumi-guest.service";
      const text = `${BEFORE_K3S}Description=${description}

[Service]
Type=oneshot
RemainAfterExit=yes
${commands.map((command) => `ExecStart=/bin/sh -c '${command}'\n`).join("")}`;
      return [
        ...file(`${UNITS}/${name}`, text, { exclusive: true }),
        ...symlink(bootLinkOf(name), `${UNITS}/${name}`, { exclusive: true }),
      ];
    },
  },

  mounts: systemdMounts,

  swap: {
    listSources: sh`systemctl show --all -p Id,LoadState,FragmentPath,SourcePath '*.swap' ${SWAP_SERVICES}`,
    statesFor: swapUnitStates,
    start: (path) => sh`{ systemctl daemon-reload; systemctl start "$(systemd-escape --path --suffix=swap ${path})"; }`,
  },
};
