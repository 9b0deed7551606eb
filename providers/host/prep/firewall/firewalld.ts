import * as z from "zod";
import { familyOf } from "../../../../config/addresses";
import type { Item, Kind } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import type { Script } from "../../../ssh/shell";
import { lines, sh } from "../../../ssh/shell";
import { keepZoneFiles, restoreZoneFiles } from "./firewalld-zone-files";
import type { Rule } from "./rules";

/** A rule's id is a zone, and what follows `--add-` on the command line. */
export function firewalldRule({ port, source }: Rule, zone: string): Item {
  if (!port) return item(firewalldKind, `trusted source=${source}`, null);
  if (!source) return item(firewalldKind, `${zone} port=${port}`, null);
  const [number, protocol] = port.split("/");
  const rule = `rule family="ipv${familyOf(source)}" source address="${source}" port port="${number}" protocol="${protocol}" accept`;
  return item(firewalldKind, `${zone} rich-rule=${rule}`, null);
}

export function zoneScript(address: string): Script {
  return sh`set -- $(ip -o address show to ${address})
firewall-cmd --get-zone-of-interface="\${2%@*}" 2>/dev/null || firewall-cmd --get-default-zone`;
}

/** Each is changed by itself, because a reload would drop the rules of whatever else runs. */
const layer = z.enum(["runtime", "permanent"]);
type Layer = z.output<typeof layer>;

const zoneOf = (id: string): string => id.slice(0, id.indexOf(" "));
const optionsOf = (verb: string, id: string): string[] => [
  `--zone=${zoneOf(id)}`,
  `--${verb}-${id.slice(id.indexOf(" ") + 1)}`,
];

/** Without `-q`, which would also hide why a rule is refused. */
function command(verb: string, id: string, where: Layer): Script {
  return sh`firewall-cmd ${where === "permanent" ? "--permanent" : []} ${optionsOf(verb, id)}`;
}

/** Removing a rule that is not there would write the zone's file all the same. */
function removeOffline(id: string): Script {
  return sh`if firewall-offline-cmd ${optionsOf("query", id)}; then
firewall-offline-cmd ${optionsOf("remove", id)}
fi`;
}

/** Found and saved are the layers that have the rule, and those that we added it to. */
export const firewalldKind: Kind<null, Layer[] | "stopped", Layer[]> = {
  name: "firewalld-rule",
  saved: z.array(layer),

  async observe(machine, id) {
    const NOT_RUNNING = 252;
    const answers = await Promise.all(
      layer.options.map((where) => machine.attempt("asking firewalld", command("query", id, where))),
    );
    if (answers.some(({ status }) => status === NOT_RUNNING)) return "stopped";
    return layer.options.filter((_where, index) => answers[index]?.status === 0);
  },

  change(id, _want, found, saved = []) {
    const missing = found === "stopped" ? [] : layer.options.filter((where) => !found.includes(where));
    if (missing.length === 0) return undefined;
    return {
      what: `firewalld lacks ${id}`,
      saved: [...new Set([...saved, ...missing])],
      script: lines(
        missing.includes("permanent") && keepZoneFiles(zoneOf(id)),
        ...missing.map((where) => command("add", id, where)),
      ),
    };
  },

  undo(id, found, saved) {
    const isPermanent = saved.includes("permanent");
    const removals =
      found === "stopped"
        ? [isPermanent && removeOffline(id)]
        : saved.filter((where) => found.includes(where)).map((where) => command("remove", id, where));
    return {
      what: `removing ${id} from firewalld`,
      script: lines(...removals, isPermanent && restoreZoneFiles(zoneOf(id))),
    };
  },
};
