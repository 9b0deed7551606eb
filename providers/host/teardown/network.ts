import { matchesGlob } from "node:path/posix";
import * as z from "zod";
import { canonicalHost, familyOf } from "../../../config/addresses";
import type { Kind } from "../../ledger/kind";
import { UNDO_STAGE } from "../../ledger/kind";
import type { Machine } from "../../ssh/machine";
import type { Script } from "../../ssh/shell";
import { emit, lines, sh } from "../../ssh/shell";
import { CONFIG_FILE } from "../k3s/paths";
import { markedLines, removalOf } from "./iptables";

const strings = z.array(z.string());
const wanted = z.object({ links: strings, ruleMarks: strings, floatingAddresses: strings, podRanges: strings });
const saved = wanted.extend({
  linksBefore: strings,
  rulesBefore: z.record(z.string(), strings),
  routedBefore: strings,
  /** Whether k3s has ever run with `prefer-bundled-bin`. An earlier release did not record it. */
  bundledTools: z.literal(true).optional(),
});

type Wanted = z.output<typeof wanted>;

interface Found {
  /** As `ip -o link` and `ip -o address` print them. */
  links: string;
  addresses: string;
  /** What each tool's `-save` prints. */
  rules: Record<string, string>;
  /** The same from k3s's own tools, if it has used them and they have another backend than the host's. */
  bundledRules?: Record<string, string>;
  /** The pod ranges that have routes. */
  routed: string[];
}

const NOTHING: Found = { links: "", addresses: "", rules: {}, routed: [] };
const TOOLS = ["iptables", "ip6tables"];

const bundledPath = (dataDir: string): string => `${dataDir}/data/current/bin:${dataDir}/data/current/bin/aux`;

/** A host without these tools uses k3s's own, and so must we. */
function withTools(dataDir: string, script: Script): Script {
  return sh`(PATH="$PATH":${bundledPath(dataDir)}
${script}
)`;
}

function withBundledTools(dataDir: string, script: Script): Script {
  return sh`(PATH=${bundledPath(dataDir)}:"$PATH"
${script}
)`;
}

type Ask = (script: Script) => Promise<string>;

async function readRules(ask: Ask): Promise<Record<string, string>> {
  return Object.fromEntries(await Promise.all(TOOLS.map(async (tool) => [tool, await ask(sh`${tool}-save`)] as const)));
}

/** Neither of iptables's two backends sees the other's rules. */
async function readBundledRules(machine: Machine, dataDir: string, isRecorded = false): Promise<Found["bundledRules"]> {
  const step = "looking at k3s's own iptables";
  if (!isRecorded && !(await machine.holds(step, sh`grep -qsx 'prefer-bundled-bin: true' ${CONFIG_FILE}`)))
    return undefined;
  const [ofHost, bundled] = await Promise.all(
    [withTools, withBundledTools].map((within) => machine.ask(step, within(dataDir, sh`iptables --version`))),
  );
  if (ofHost?.includes("nf_tables") === bundled?.includes("nf_tables")) return undefined;
  return readRules((script) => machine.ask(step, withBundledTools(dataDir, script)));
}

function dropRules(rules: Record<string, string>, { ruleMarks, rulesBefore }: z.output<typeof saved>): Script[] {
  return TOOLS.flatMap((tool) => {
    const removal = removalOf(rules[tool] ?? "", ruleMarks, rulesBefore[tool] ?? []);
    return removal ? [sh`${emit(removal)} | ${tool}-restore --noflush -w`] : [];
  });
}

/** The links that match a pattern, with the ports of those that are bridges first. */
export function matchingLinks(listing: string, patterns: string[]): string[] {
  const links = [...listing.matchAll(/^\d+: ([^:@]+)(?:.* master (\S+))?/gm)];
  const matches = (name = ""): boolean => patterns.some((pattern) => matchesGlob(name, pattern));
  const ports = links.filter(([, , master]) => master && matches(master));
  return [...new Set([...ports, ...links.filter(([, name]) => matches(name))].map(([, name = ""]) => name))];
}

function dropAddresses(listing: string, addresses: string[]): Script[] {
  return [...listing.matchAll(/^\d+: (\S+)\s+inet6? ([^\s/]+)(\/\d+)/gm)]
    .filter(([, , address = ""]) => addresses.map(canonicalHost).includes(canonicalHost(address)))
    .map(([, link = "", address = "", prefix = ""]) => sh`ip address del ${address + prefix} dev ${link}`);
}

/** The links, routes, rules and addresses of k3s and its addons. The id is the data directory. */
export const networkKind: Kind<Wanted & { adopted: boolean; bundledTools: boolean }, Found, z.output<typeof saved>> = {
  name: "k3s-network",
  saved,
  undoStage: UNDO_STAGE.mounts + 1,
  recurs: true,

  async observe(machine, dataDir, { want, saved }) {
    if (want && saved) return NOTHING;
    const ask: Ask = (script) => machine.ask("looking at the network", withTools(dataDir, script));
    const ranges = (saved ?? want)?.podRanges ?? [];
    const [links, addresses, rules, bundledRules, routes] = await Promise.all([
      ask(sh`ip -o link`),
      saved?.floatingAddresses.length ? ask(sh`ip -o address`) : "",
      readRules(ask),
      saved && readBundledRules(machine, dataDir, saved.bundledTools),
      Promise.all(ranges.map((range) => ask(sh`ip -${familyOf(range)} route show root ${range}`))),
    ]);
    return { links, addresses, rules, bundledRules, routed: ranges.filter((_, index) => routes[index]) };
  },

  // What a feature left behind is still there after it is switched off, so the lists only grow.
  change(id, { adopted, bundledTools, ...want }, seen, earlier) {
    const tools = bundledTools && { bundledTools };
    const found = adopted ? NOTHING : seen;
    if (earlier) {
      const keys = wanted.keyof().options;
      const isListed = keys.every((key) => want[key].every((value) => earlier[key].includes(value)));
      if (isListed && (earlier.bundledTools || !bundledTools)) return undefined;
      return {
        what: id,
        saved: {
          ...earlier,
          ...tools,
          ...Object.fromEntries(keys.map((key) => [key, [...new Set([...earlier[key], ...want[key]])]])),
        },
      };
    }
    const rulesBefore = Object.fromEntries(
      TOOLS.map((tool) => [tool, markedLines(found.rules[tool] ?? "", want.ruleMarks)]),
    );
    return {
      what: id,
      saved: {
        ...want,
        ...tools,
        linksBefore: matchingLinks(found.links, want.links),
        rulesBefore,
        routedBefore: found.routed,
      },
    };
  },

  undo(dataDir, found, earlier) {
    const links = matchingLinks(found.links, earlier.links).filter((link) => !earlier.linksBefore.includes(link));
    const steps = [
      // Deleting one end of a pair, or a namespace, takes others along.
      ...links.map((link) => sh`ip link delete ${link} 2>/dev/null || ! ip link show ${link} 2>/dev/null`),
      ...found.routed
        .filter((range) => !earlier.routedBefore.includes(range))
        .map((range) => sh`ip -${familyOf(range)} route flush root ${range}`),
      ...dropRules(found.rules, earlier),
      ...dropRules(found.bundledRules ?? {}, earlier).map((script) => withBundledTools(dataDir, script)),
      ...dropAddresses(found.addresses, earlier.floatingAddresses),
    ];
    if (steps.length === 0) return undefined;
    const sets = sh`for set in $(ipset list -n 2>/dev/null | grep -E '^(inet6:)?(KUBE-|cali)'); do ipset destroy "$set" || :; done`;
    return { what: "removing k3s's links and rules", script: withTools(dataDir, lines(...steps, sets)) };
  },
};
