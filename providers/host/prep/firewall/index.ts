// A running firewall stays on, and lets in what the cluster needs.
import { overlap } from "../../../../config/addresses";
import { Failure, note } from "../../../common/report";
import type { Item } from "../../../ledger/kind";
import type { Subject } from "../../../ledger/subject";
import type { Machine } from "../../../ssh/machine";
import { claimOf } from "../../claim/claim";
import type { SystemInputs } from "../settings";
import { surveyOf } from "../survey";
import { firewalldRule, zoneScript } from "./firewalld";
import type { Rule } from "./rules";
import { rulesOf } from "./rules";
import { ufwRule } from "./ufw";

async function firewalldRules(machine: Machine, rules: Rule[]): Promise<Item[]> {
  const [address = ""] = (await claimOf(machine)).addresses;
  const zone = (await machine.run("asking firewalld for the node's zone", zoneScript(address))).trim();
  return rules.map((rule) => firewalldRule(rule, zone));
}

/** Ranges that leave out this node would cut it off from the others, and etcd with it. */
export function checkSources(name: string, addresses: string[], sources: string[]): void {
  const outside = addresses.filter((address) => !sources.some((range) => overlap(range, address)));
  if (outside.length === 0) return;
  throw new Failure(
    `${name}: k3s:prep.firewallSources leaves out the node's own address ${outside.join(" and ")}. List the ranges of all nodes.`,
  );
}

export const firewall: Subject<SystemInputs> = {
  name: "firewall",
  async wanted(machine, { firewall: wanted }) {
    const { traits } = await surveyOf(machine);
    if (!wanted || !(traits.has("ufw") || traits.has("firewalld"))) return [];
    if (wanted.sources) checkSources(machine.name, (await claimOf(machine)).addresses, wanted.sources);
    else {
      note(machine.name, "the cluster's ports are opened to any address; k3s:prep.firewallSources narrows that");
    }
    const rules = rulesOf(wanted);
    return [
      ...(traits.has("ufw") ? rules.map(ufwRule) : []),
      ...(traits.has("firewalld") ? await firewalldRules(machine, rules) : []),
    ];
  },
};
