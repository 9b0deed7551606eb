// A permanent change makes firewalld write the zone's file anew, without its comments, and a backup beside it.
// A file that was not there before would also go on hiding the distribution's own.
import { LEDGER_DIRECTORY } from "../../../ledger/ledger";
import type { Script } from "../../../ssh/shell";
import { sh } from "../../../ssh/shell";

const ZONES = "/etc/firewalld/zones";

const copiesOf = (zone: string): string => `${LEDGER_DIRECTORY}/firewalld-${zone.replaceAll("/", "%")}`;
const listRules = (zone: string): Script => sh`firewall-offline-cmd ${`--zone=${zone}`} --list-all`;

/** Keeps the files as they were before the first of our rules. */
export function keepZoneFiles(zone: string): Script {
  const copies = copiesOf(zone);
  return sh`if [ ! -e ${copies}.rules ]; then
  for end in xml xml.old; do [ ! -e ${ZONES}/${zone}.$end ] || cp -a ${ZONES}/${zone}.$end ${copies}.$end; done
  ${listRules(zone)} >${copies}.next; sync -d ${copies}.*; mv ${copies}.next ${copies}.rules
fi`;
}

/** Puts them back once the zone has the same rules as it had then, and so never over a change of its owner's. */
export function restoreZoneFiles(zone: string): Script {
  const copies = copiesOf(zone);
  return sh`if [ -e ${copies}.rules ] && [ "$(${listRules(zone)})" = "$(cat ${copies}.rules)" ]; then
  for end in xml xml.old; do
    if [ -e ${copies}.$end ]; then cp -a ${copies}.$end ${ZONES}/${zone}.$end; else rm -f ${ZONES}/${zone}.$end; fi
  done
  rm ${copies}.rules; rm -f ${copies}.xml ${copies}.xml.old
fi`;
}
