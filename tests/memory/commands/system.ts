// Programs that deal with the kernel, time and processes.
import { pass } from "../clock";
import type { Command } from "../shell/command";
import { CommandError, NotModelled, Options } from "../shell/command";

/** A program that is modelled for one exact command line. */
function only(name: string, args: string, command: Command): Command {
  return (call) => {
    if (call.args.join(" ") !== args) throw new NotModelled(`${name} ${call.args.join(" ")}`);
    return command(call);
  };
}

/** A program that the product looks for. Running it is not modelled. */
export function merelyPresent(name: string): Command {
  return () => {
    throw new NotModelled(`running ${name}`);
  };
}

const date: Command = ({ args, out }) => {
  if (args.join() === "+%s") return out(`${Math.floor(Date.now() / 1000)}\n`);
  if (args.join() === "+%s.%N") return out(`${(Date.now() / 1000).toFixed(3)}000000\n`);
  throw new NotModelled(`date ${args.join(" ")}`);
};

const modprobe: Command = ({ args, host: { kernel }, out, err }) => {
  const options = new Options("modprobe", args, "D n q v");
  const [name = ""] = options.operands;
  if (!kernel.hasModule(name)) {
    if (!options.has("q")) err(`modprobe: FATAL: Module ${name} not found\n`);
    return 1;
  }
  if (options.has("v") && !kernel.modules.has(name)) out(`insmod /lib/modules/${name}.ko\n`);
  if (!options.has("n") && !options.has("D")) kernel.loadModule(name);
};

const rmmod: Command = ({ args, host: { kernel } }) => {
  const [name = ""] = new Options("rmmod", args, "").operands;
  if (!kernel.modules.has(name)) throw new CommandError(`ERROR: Module ${name} is not currently loaded`);
  kernel.unloadModule(name);
};

const swapoff: Command = ({ args, host }) => {
  const [path = ""] = new Options("swapoff", args, "").operands;
  if (!host.kernel.swaps.delete(path)) throw new CommandError(`${path}: swapoff failed: Invalid argument`);
};

const swapon: Command = ({ args, host }) => {
  const [path = ""] = new Options("swapon", args, "").operands;
  host.files.read(path);
  host.kernel.swaps.add(path);
};

/** Scripts never overlap here, so the lock is always free. */
const flock: Command = ({ args }) => void new Options("flock", args, "n w=");

/** The command runs to its end, and counts as timed out if the clock has moved too far by then. */
const timeout: Command = ({ args, run }) => {
  const [seconds, ...words] = args[0] === "-s" ? args.slice(2) : args;
  if (!/^[\d.]+$/.test(seconds ?? "")) throw new NotModelled(`timeout ${seconds}`);
  const deadline = Date.now() + Number(seconds) * 1000;
  const status = run(words);
  return Date.now() > deadline ? 124 : status;
};

/** Only for holding k3s still while its files are copied, which takes no time here. */
const kill: Command = ({ args }) => {
  if (args[0] !== "-STOP" && args[0] !== "-CONT") throw new NotModelled(`kill ${args.join(" ")}`);
};

export const systemCommands: Record<string, Command> = {
  ...Object.fromEntries(["apt-get", "head"].map((name) => [name, merelyPresent(name)])),
  hostname: only("hostname", "-f", ({ host, out }) => out(`${host.hostname}\n`)),
  id: only("id", "-u", ({ out }) => out("0\n")),
  sleep: ({ args }) => pass(Number(args[0]) * 1000),
  "systemd-detect-virt": only("systemd-detect-virt", "--container", ({ out }) => {
    out("none\n");
    return 1;
  }),
  uname: only("uname", "-nrm", ({ host, out }) =>
    out(`${host.hostname} 6.1.0-40-amd64 ${host.hardware.architecture ?? "x86_64"}\n`),
  ),
  date,
  flock,
  kill,
  modprobe,
  rmmod,
  swapoff,
  swapon,
  timeout,
};
