// Programs that show and remove links and firewall rules. There is only a default route, and no sets or IPv6 rules.
import { isIPv6 } from "node:net";
import { NAT_ADDRESS } from "../host/image";
import type { Command } from "../shell/command";
import { asLines, CommandError, linesOf, NotModelled } from "../shell/command";
import { merelyPresent } from "./system";

const LINK_TYPES: Record<string, string> = { cni0: "bridge", "flannel.1": "vxlan" };

const ip: Command = ({ args, host: { address, aliases, kernel, hardware }, out }) => {
  const line = args.join(" ");
  const name = args.at(-1) ?? "";
  const show = (links: string[]): void =>
    out(asLines(links.map((link) => `${[...kernel.links].indexOf(link) + 1}: ${link}: <UP> mtu 1500 state UP`)));

  if (line === "-o address") {
    const own = [address, ...aliases].map((one) => (isIPv6(one) ? `inet6 ${one}/64` : `inet ${one}/24`));
    out(
      asLines(["1: lo    inet 127.0.0.1/8 scope host lo", ...own.map((one) => `2: eth0    ${one} scope global eth0`)]),
    );
    return out(hardware.nat ? `3: nat0    inet ${NAT_ADDRESS}/24 scope global nat0\n` : "");
  }
  if (/^-[46] route show default$/.test(line))
    return out((args[0] === "-6") === isIPv6(address) ? `default dev ${hardware.nat ? "nat0" : "eth0"}\n` : "");
  if (line === "-o link") return show([...kernel.links]);
  if (line === `-o link show type ${name}`) return show([...kernel.links].filter((link) => LINK_TYPES[link] === name));
  if (/^-[46] route show root \S+$/.test(line)) return;
  if (line !== `link show ${name}` && line !== `link delete ${name}`) throw new NotModelled(`ip ${line}`);
  if (!kernel.links.has(name)) throw new CommandError(`Cannot find device "${name}"`);
  return args[1] === "show" ? show([name]) : void kernel.links.delete(name);
};

const iptablesRestore: Command = ({ args, host: { kernel }, read }) => {
  if (args.join(" ") !== "--noflush -w") throw new NotModelled(`iptables-restore ${args.join(" ")}`);
  for (const line of linesOf(read()).filter((one) => !/^(\*filter|COMMIT|-F .*|)$/.test(one))) {
    if (!/^-[DX] /.test(line)) throw new NotModelled(`the iptables line ${line}`);
    const saved = line.startsWith("-D") ? line.replace("-D", "-A") : `:${line.slice(3)} - [0:0]`;
    if (!kernel.rules.delete(saved)) throw new CommandError("No chain/target/match by that name");
  }
};

function printing(name: string, args: string, text: string): Command {
  return (call) =>
    call.args.join(" ") === args ? call.out(text) : merelyPresent(`${name} ${call.args.join(" ")}`)(call);
}

export const networkCommands: Record<string, Command> = {
  conntrack: merelyPresent("conntrack"),
  ethtool: merelyPresent("ethtool"),
  socat: merelyPresent("socat"),
  ip,
  ipset: printing("ipset", "list -n", ""),
  iptables: printing("iptables", "--version", "iptables v1.8.9 (nf_tables)\n"),
  "iptables-restore": iptablesRestore,
  "iptables-save": (call) =>
    printing("iptables-save", "", asLines(["*filter", ...call.host.kernel.rules, "COMMIT"]))(call),
  "ip6tables-save": printing("ip6tables-save", "", ""),
};
