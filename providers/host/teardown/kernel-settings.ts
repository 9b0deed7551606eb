import * as z from "zod";
import type { Kind } from "../../ledger/kind";
import { lines, sh } from "../../ssh/shell";

/** What k3s and kube-proxy set by themselves, by path under /proc/sys. `null` is a value that they work out. */
const OF_THE_NETWORK: Record<string, string | null> = {
  "net/ipv4/conf/all/forwarding": "1",
  "net/ipv4/conf/default/forwarding": "1",
  // The kernel flips this one with forwarding, so it goes back after it.
  "net/ipv4/conf/all/accept_redirects": "0",
  "net/ipv4/conf/all/route_localnet": "1",
  "net/ipv6/conf/all/forwarding": "1",
  "net/ipv6/conf/default/forwarding": "1",
  "net/bridge/bridge-nf-call-iptables": "1",
  "net/bridge/bridge-nf-call-ip6tables": "1",
  "net/netfilter/nf_conntrack_tcp_timeout_established": null,
  "net/netfilter/nf_conntrack_tcp_timeout_close_wait": null,
};

const HOST_WIDE: Record<string, string | null> = {
  "net/core/devconf_inherit_init_net": "1",
  "net/netfilter/nf_conntrack_max": null,
  "vm/overcommit_memory": "1",
  "vm/panic_on_oom": "0",
  "kernel/panic": "10",
  "kernel/panic_on_oops": "1",
  "kernel/keys/root_maxkeys": "1000000",
  "kernel/keys/root_maxbytes": "25000000",
};

const ALL = { ...OF_THE_NETWORK, ...HOST_WIDE };
const values = z.record(z.string(), z.string());
type Values = z.output<typeof values>;

/** Live sysctls that k3s changes. One that holds neither k3s's value nor the old one is someone else's doing, and stays. */
export const kernelSettingsKind: Kind<{ hostWide: boolean }, Values, Values> = {
  name: "k3s-sysctls",
  saved: values,

  async observe(machine, _id, { want, saved }) {
    if (want && saved) return {};
    const keys = Object.keys(saved ?? (want?.hostWide ? ALL : OF_THE_NETWORK));
    const stdout = await machine.ask("reading sysctls", sh`cd /proc/sys; grep -sH . ${keys} </dev/null`);
    return Object.fromEntries([...stdout.matchAll(/^([^:]+):(.*)$/gm)].map(([, key = "", value = ""]) => [key, value]));
  },

  change: (id, _want, found, saved) => (saved ? undefined : { what: id, saved: found }),

  undo(_id, found, saved) {
    const isK3s = (key: string): boolean => key in found && (ALL[key] === null || found[key] === ALL[key]);
    const keys = Object.keys(ALL).filter((key) => key in saved && isK3s(key));
    if (keys.every((key) => found[key] === saved[key])) return undefined;
    const restore = (key: string, value = ""): ReturnType<typeof sh> =>
      sh`[ ! -w ${key} ] || [ "$(cat ${key})" = ${value} ] || echo ${value} >${key}`;
    return {
      what: "putting back the sysctls that k3s set",
      script: lines(sh`cd /proc/sys`, ...keys.map((key) => restore(key, saved[key])), sh`cd /`),
    };
  },
};
