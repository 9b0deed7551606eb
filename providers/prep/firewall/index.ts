// A running firewall stays on, and lets in what the cluster needs.
import { claimOf } from "../../cluster/node-identity";
import type { Item } from "../../ledger/kind";
import type { Subject } from "../../on-node";
import type { Machine } from "../../remote/machine";
import { note } from "../../report";
import type { SystemInputs } from "../system/inputs";
import { surveyOf } from "../system/survey";
import { firewalldRule, zoneScript } from "./firewalld";
import type { Rule } from "./rules";
import { rulesOf } from "./rules";
import { ufwRule } from "./ufw";

async function firewalldRules(machine: Machine, rules: Rule[]): Promise<Item[]> {
  const [address = ""] = (await claimOf(machine)).addresses;
  const zone = (await machine.run("asking firewalld for the node's zone", zoneScript(address))).trim();
  return rules.map((rule) => firewalldRule(rule, zone));
}

export const firewall: Subject<SystemInputs> = {
  name: "firewall",
  async wanted(machine, { firewall: wanted }) {
    const { traits } = await surveyOf(machine);
    if (!wanted || !(traits.has("ufw") || traits.has("firewalld"))) return [];
    if (!wanted.sources) {
      note(machine.name, "the cluster's ports are opened to any address; k3s:prep.firewallSources narrows that");
    }
    const rules = rulesOf(wanted);
    return [
      ...(traits.has("ufw") ? rules.map(ufwRule) : []),
      ...(traits.has("firewalld") ? await firewalldRules(machine, rules) : []),
    ];
  },
};
