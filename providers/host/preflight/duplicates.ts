// What is only wrong about a node in the light of the others.
import { canonicalHost } from "../../../config/addresses";
import type { Claim } from "../claim/claim";
import type { Finding } from "./report";

export interface Member extends Pick<Claim, "name" | "nodeName" | "addresses"> {
  /** Equal only for one and the same running machine. Absent for a node that was not contacted. */
  machine?: string;
}

/** Findings about the `examined` nodes, each against the `others` and the examined ones before it. */
export function findDuplicates(examined: Member[], others: Member[]): Finding[] {
  const holders = new Map<string, string>();
  const take = ({ name }: Member, what: string): string | undefined => {
    const holder = holders.get(what) ?? name;
    holders.set(what, holder);
    return holder === name ? undefined : holder;
  };

  const ofMember = (member: Member): Finding[] => {
    const { name: node, nodeName, addresses, machine } = member;
    const twin = machine && take(member, `machine ${machine}`);
    if (twin) {
      const fix = "Remove one of them from k3s:nodes, or correct its host.";
      return [{ node, check: "duplicate-machine", problem: `it is the same machine as ${twin}`, fix }];
    }
    const clash = (check: string, what: string, fix: string): Finding[] => {
      const holder = take(member, what);
      return holder ? [{ node, check, problem: `${what} is also that of ${holder}`, fix }] : [];
    };
    return [
      ...clash("duplicate-name", `its Node name ${nodeName}`, "Give the machine a hostname of its own."),
      ...addresses.flatMap((address) =>
        clash(
          "duplicate-address",
          `its address ${canonicalHost(address)}`,
          `Set k3s:nodes.${node}.address or interface.`,
        ),
      ),
    ];
  };
  others.forEach(ofMember);
  return examined.flatMap(ofMember);
}
