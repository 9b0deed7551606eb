// What the kubelet lacks in an LXC guest, at once and before k3s at every boot.
import { symlink } from "../../../ledger/file";
import type { Item } from "../../../ledger/kind";
import { item } from "../../../ledger/kind";
import type { Machine } from "../../../ssh/machine";
import { sh } from "../../../ssh/shell";
import { servicesOf } from "../../os/services";
import { GUEST_COMMANDS, isShellScript, rcLocalKind } from "./rc-local";
import { sharedRootKind } from "./shared-root";

async function atBoot(machine: Machine): Promise<Item[]> {
  const { boot } = servicesOf(machine.facts);
  const path = await boot.rcLocalPath(machine);
  if (path && isShellScript((await rcLocalKind.observe(machine, path, {})).text)) {
    return [item(rcLocalKind, path, null), ...boot.rcLocalBeforeK3s()];
  }
  return boot.commandsBeforeK3s("/dev/kmsg and a shared root mount for k3s", GUEST_COMMANDS);
}

export async function guestItems(machine: Machine): Promise<Item[]> {
  if (!machine.facts.container) return [];
  const [persistent, ownKmsg] = await Promise.all([
    atBoot(machine),
    machine.attempt("looking at /dev/kmsg", sh`[ -e /dev/kmsg ] && ! [ /dev/kmsg -ef /dev/null -a -L /dev/kmsg ]`),
  ]);
  const kmsg = ownKmsg.status === 0 ? [] : symlink("/dev/kmsg", "/dev/null");
  return [...persistent, ...kmsg, item(sharedRootKind, "/", null)];
}
