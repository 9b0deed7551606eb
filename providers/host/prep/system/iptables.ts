import * as z from "zod";
import type { Kind } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import type { Subject } from "../../../ledger/subject";
import { sh } from "../../../ssh/shell";
import { hostFlags } from "../../k3s/host-flags";
import type { RebootReason, SystemInputs } from "../settings";
import { surveyOf } from "../survey";

export interface Alternatives {
  current?: string;
  automatic: boolean;
  choices: string[];
}

/** Reads `update-alternatives --display`, in Debian's wording or Red Hat's. */
export function parseAlternatives(output: string): Alternatives {
  return {
    current: /link currently points to (\S+)/.exec(output)?.[1],
    automatic: /auto mode|status is auto/.test(output),
    choices: output.match(/^\/\S+(?= - )/gm) ?? [],
  };
}

const saved = z.object({ before: z.string().optional(), written: z.string() });

/** Wanted is the backend. `before` is absent when the choice was automatic. */
export const backendKind: Kind<string, Alternatives, z.output<typeof saved>> = {
  name: "iptables-backend",
  saved,

  async observe(machine, name) {
    const { stdout } = await machine.attempt(`looking at ${name}`, sh`update-alternatives --display ${name}`);
    return parseAlternatives(stdout);
  },

  change(name, backend, { current, automatic, choices }, earlier) {
    const choice = choices.find((path) => path.includes(`-${backend}`));
    // Red Hat switches ip6tables along with iptables.
    if (choice ? choice === current : name !== "iptables") return undefined;
    const refusal = `this machine offers no iptables-${backend}; list its package in k3s:prep.packages, or unset k3s:prep.iptables`;
    return {
      what: `${name} does not use the ${backend} backend`,
      saved: { ...(earlier ?? { before: automatic ? undefined : current }), written: choice ?? "" },
      script: choice ? sh`update-alternatives --set ${name} ${choice}` : sh`echo ${refusal} >&2; exit 1`,
    };
  },

  undo(name, { current }, { before, written }) {
    if (current !== written) return undefined;
    return {
      what: `putting back ${name}`,
      script: sh`update-alternatives ${before ? ["--set", name, before] : ["--auto", name]}`,
    };
  },
};

/** These versions pile up duplicate rules, unless they use the legacy backend. */
export const isFaulty = (version: string): boolean => / v1\.8\.[0-4]\b/.test(version);

export const iptables: Subject<SystemInputs> = {
  name: "iptables",
  async wanted(machine, { iptables: backend }) {
    const { iptables: version } = await surveyOf(machine);
    const items =
      isFaulty(version) && backend !== "legacy" ? [hostFlags("iptables", { "prefer-bundled-bin": true })] : [];
    if (!backend) return items;
    const { choices } = await backendKind.observe(machine, "iptables", {});
    const hasOnlyThis = choices.length === 0 && version.includes(backend === "nft" ? "nf_tables" : "legacy");
    return hasOnlyThis
      ? items
      : [...items, item(backendKind, "iptables", backend), item(backendKind, "ip6tables", backend)];
  },
};

export const rulesInOtherBackend: RebootReason = async (machine, { iptables: backend }) => {
  if (!backend) return undefined;
  const other = backend === "nft" ? "legacy" : "nft";
  const look = sh`iptables-${other}-save 2>/dev/null | grep -Eq '^:(KUBE|ufw)-'`;
  const { status } = await machine.attempt("looking for old iptables rules", look);
  return status === 0 ? `iptables-${other} still holds rules` : undefined;
};
