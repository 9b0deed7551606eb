// What the kubelet lacks in an LXC guest, at once and before k3s at every boot.
import * as z from "zod";
import { file, symlink } from "../../ledger/file";
import type { Item } from "../../ledger/kind";
import { item } from "../../ledger/kind";
import { fromSubjects, nodeProvider } from "../../on-node";
import type { Machine } from "../../remote/machine";
import { sh } from "../../remote/shell";
import { target } from "../../remote/target";
import { GUEST_COMMANDS, isShellScript, rcLocalKind } from "./rc-local";
import { sharedRootKind } from "./shared-root";

const UNITS = "/etc/systemd/system";
const UNIT = "k3s-pulumi-guest.service";
const BEFORE_K3S = "[Unit]\nBefore=k3s.service k3s-agent.service\n";

const OWN_UNIT = `${BEFORE_K3S}Description=/dev/kmsg and a shared root mount for k3s

[Service]
Type=oneshot
RemainAfterExit=yes
${GUEST_COMMANDS.map((command) => `ExecStart=/bin/sh -c '${command}'\n`).join("")}`;

/** The script that systemd would run at boot, from `systemctl show`. Distributions differ, and some have none. */
export function rcLocalPath(unit: string): string | undefined {
  return /^LoadState=loaded$/m.test(unit) ? /^ExecStart=\{ path=(\/\S+)/m.exec(unit)?.[1] : undefined;
}

async function atBoot(machine: Machine): Promise<Item[]> {
  const generator = "systemd/system-generators/systemd-rc-local-generator";
  const unit = await machine.run(
    "looking at rc-local.service",
    sh`if [ -x /usr/lib/${generator} ] || [ -x /lib/${generator} ]; then systemctl show -p LoadState,ExecStart rc-local.service; fi`,
  );
  const path = rcLocalPath(unit);
  if (path && isShellScript((await rcLocalKind.observe(machine, path, {})).text)) {
    const ordering = file(`${UNITS}/rc-local.service.d/k3s-pulumi.conf`, BEFORE_K3S, { exclusive: true });
    return [item(rcLocalKind, path, null), ...ordering];
  }
  return [
    ...file(`${UNITS}/${UNIT}`, OWN_UNIT, { exclusive: true }),
    ...symlink(`${UNITS}/multi-user.target.wants/${UNIT}`, `${UNITS}/${UNIT}`, { exclusive: true }),
  ];
}

async function wanted(machine: Machine): Promise<Item[]> {
  if (!machine.facts.container) return [];
  const [persistent, ownKmsg] = await Promise.all([
    atBoot(machine),
    machine.attempt("looking at /dev/kmsg", sh`[ -e /dev/kmsg ] && ! [ /dev/kmsg -ef /dev/null -a -L /dev/kmsg ]`),
  ]);
  const kmsg = ownKmsg.status === 0 ? [] : symlink("/dev/kmsg", "/dev/null");
  return [...persistent, ...kmsg, item(sharedRootKind, "/", null)];
}

const inputs = z.object({ node: target });

export type RcLocalInputs = z.output<typeof inputs>;

export const rcLocalProvider = nodeProvider(fromSubjects<RcLocalInputs>(inputs, [{ name: "rc-local", wanted }]));
