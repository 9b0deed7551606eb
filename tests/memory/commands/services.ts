// systemctl and journalctl.
import { pass } from "../clock";
import type { Host } from "../host/host";
import { BOOT_LINKS } from "../host/systemd";
import type { Command } from "../shell/command";
import { asLines, CommandError, NotModelled, Options } from "../shell/command";

const LONGEST_START_MS = 120_000;
const POLL_MS = 100;

const fullName = (name: string): string => (name.includes(".") ? name : `${name}.service`);

function property({ systemd }: Host, name: string, key: string): string {
  const unit = systemd.unit(name);
  const load = systemd.isMasked(name) ? "masked" : systemd.textOf(name) === undefined ? "not-found" : "loaded";
  const path = systemd.fileOf(name) ?? "";
  const masked = path.startsWith("/run/") ? "masked-runtime" : "masked";
  const values: Record<string, string> = {
    Id: name,
    LoadState: load,
    NeedDaemonReload: systemd.isStale(name) ? "yes" : "no",
    UnitFileState: load === "masked" ? masked : !path ? "" : systemd.isEnabled(name) ? "enabled" : "disabled",
    ActiveState: unit.state,
    NRestarts: String(unit.restarts),
    MainPID: unit.process ? "700" : "0",
    FragmentPath: path,
    SourcePath: "",
  };
  if (values[key] === undefined) throw new NotModelled(`the property ${key} of a unit`);
  return values[key];
}

function show(host: Host, names: string[], options: Options): string {
  const keys = options.all("p").flatMap((list) => list.split(","));
  const block = (name: string): string =>
    asLines(keys.map((key) => `${options.has("value") ? "" : `${key}=`}${property(host, name, key)}`));
  // Swap from fstab has no unit here, so no pattern matches one.
  return names
    .filter((name) => name !== "*.swap")
    .map(block)
    .join("\n");
}

function start({ systemd }: Host, name: string, options: Options): void {
  systemd.start(name);
  if (name.endsWith(".mount")) return;
  const unit = systemd.unit(name);
  for (let waited = 0; !options.has("no-block") && unit.state !== "active"; waited += POLL_MS) {
    if (!unit.process) throw new CommandError(`Job for ${name} failed because the control process exited.`);
    if (waited > LONGEST_START_MS) throw new NotModelled(`a blocking start of ${name} that never ends`);
    pass(POLL_MS);
  }
}

function stop({ systemd }: Host, name: string): void {
  if (!systemd.isActive(name) && systemd.textOf(name) === undefined)
    throw new CommandError(`Failed to stop ${name}: Unit ${name} not loaded.`);
  systemd.stop(name);
}

function fileOf({ systemd }: Host, name: string): string {
  const path = systemd.fileOf(name);
  if (!path) throw new CommandError(`Unit file ${name} does not exist.`);
  return path;
}

const maskOf = (name: string, options: Options): string =>
  `${options.has("runtime") ? "/run" : "/etc"}/systemd/system/${name}`;

const VERBS: Record<string, (host: Host, name: string, options: Options) => number | void> = {
  start,
  stop,
  restart(host, name, options) {
    host.systemd.stop(name);
    start(host, name, options);
  },
  "try-restart": (host, name, options) => (host.systemd.isActive(name) ? VERBS.restart?.(host, name, options) : 0),
  "is-active": ({ systemd }, name) => (systemd.unit(name).state === "active" ? 0 : 3),
  "reset-failed": ({ systemd }, name) => void (systemd.unit(name).restarts = 0),
  enable(host, name, options) {
    host.files.link(fileOf(host, name), `${BOOT_LINKS}/${name}`);
    host.systemd.reload();
    if (options.has("now")) start(host, name, options);
  },
  disable(host, name, options) {
    fileOf(host, name);
    host.files.remove(`${BOOT_LINKS}/${name}`);
    host.systemd.reload();
    if (options.has("now")) host.systemd.stop(name);
  },
  mask({ files, systemd }, name, options) {
    const path = maskOf(name, options);
    if (files.lstat(path)?.type === "file") throw new CommandError(`Failed to mask unit: File ${path} already exists.`);
    files.link("/dev/null", path);
    systemd.reload();
  },
  unmask({ files, systemd }, name, options) {
    if (files.realPath(maskOf(name, options)) === "/dev/null") files.remove(maskOf(name, options));
    systemd.reload();
  },
};

const systemctl: Command = ({ args, host, out }) => {
  const options = new Options("systemctl", args, "q p= all value version no-block now runtime");
  const [verb = "", ...given] = options.operands;
  const names = given.map(fullName);
  if (options.has("version")) return out("systemd 252 (252.39-1~deb12u1)\n");
  if (verb === "daemon-reload") return host.systemd.reload();
  if (verb === "reboot") {
    host.powerOff();
    return host.powerOn();
  }
  if (verb === "show") return out(show(host, names, options));
  const [act, [name]] = [VERBS[verb], names];
  if (!act || !name || names.length > 1) throw new NotModelled(`systemctl ${args.join(" ")}`);
  if (verb === "is-active" && !options.has("q")) out(`${host.systemd.unit(name).state}\n`);
  return act(host, name, options);
};

const journalctl: Command = ({ args, host, out }) => {
  const options = new Options("journalctl", args, "q o= n= u= since=");
  const since = options.get("since") ?? "@0";
  if (options.get("o") !== "cat" || !since.startsWith("@")) throw new NotModelled(`journalctl ${args.join(" ")}`);
  const { journal } = host.systemd.unit(fullName(options.get("u") ?? ""));
  const lines = journal.filter(({ time }) => time >= Math.round(Number(since.slice(1)) * 1000)).map(({ text }) => text);
  out(asLines(lines.slice(-Number(options.get("n") ?? lines.length))));
};

export const serviceCommands = { systemctl, journalctl };
