import * as z from "zod";
import type { Machine } from "../remote/machine";
import type { Script } from "../remote/shell";
import { lines, sh } from "../remote/shell";
import type { Item, Kind } from "./kind";
import { item, UNDO_STAGE } from "./kind";

const unitState = z.object({ masked: z.boolean(), enabled: z.boolean(), active: z.boolean() });

export type UnitState = z.output<typeof unitState>;

export interface FoundUnit extends UnitState {
  exists: boolean;
  /** False for a static or generated unit, which cannot be enabled or disabled. */
  installable: boolean;
  /** Active and past its start. */
  running: boolean;
  /** Times that systemd has started it again by itself. */
  restarts: number;
}

export function parseUnit(output: string): FoundUnit {
  const property = (name: string): string => new RegExp(`^${name}=(.*)$`, "m").exec(output)?.[1] ?? "";
  const fileState = property("UnitFileState");
  return {
    exists: property("LoadState") !== "not-found",
    installable: !["static", "generated", "transient", "indirect", "alias"].includes(fileState),
    masked: fileState.startsWith("masked") || property("LoadState") === "masked",
    enabled: fileState === "enabled",
    active: ["active", "activating", "reloading"].includes(property("ActiveState")),
    running: property("ActiveState") === "active",
    restarts: Number(property("NRestarts")),
  };
}

export async function observeUnit(machine: Machine, name: string): Promise<FoundUnit> {
  const properties = "LoadState,UnitFileState,ActiveState,NRestarts";
  return parseUnit(await machine.run(`looking at ${name}`, sh`systemctl show -p ${properties} -- ${name}`));
}

function wrongIn(found: FoundUnit, want: Partial<UnitState>): (keyof UnitState)[] {
  return unitState
    .keyof()
    .options.filter((key) => want[key] !== undefined && want[key] !== found[key])
    .filter((key) => key !== "enabled" || found.installable);
}

function transition(name: string, want: Partial<UnitState>, wrong: (keyof UnitState)[]): Script {
  const when = (key: keyof UnitState, value: boolean, ...verb: string[]): Script | false =>
    wrong.includes(key) && want[key] === value && sh`systemctl -q ${verb} -- ${name}`;
  return lines(
    when("masked", false, "unmask"),
    when("masked", false, "unmask", "--runtime"),
    when("active", false, "stop"),
    when("enabled", false, "disable"),
    when("enabled", true, "enable"),
    when("active", true, "start"),
    when("masked", true, "mask"),
  );
}

/** The state of a systemd unit. Only what we changed is saved and put back. */
export const unitKind: Kind<Partial<UnitState>, FoundUnit, Partial<UnitState>> = {
  name: "unit",
  saved: unitState.partial(),
  undoStage: UNDO_STAGE.services,
  observe: observeUnit,

  change(name, want, found, saved) {
    const wrong = wrongIn(found, want);
    if (wrong.length === 0) return undefined;
    return {
      what: `${name} is ${wrong.map((key) => (found[key] ? key : `not ${key}`)).join(" and ")}`,
      saved: { ...Object.fromEntries(wrong.map((key) => [key, found[key]])), ...saved },
      script: transition(name, want, wrong),
    };
  },

  undo(name, found, saved) {
    const wrong = found.exists ? wrongIn(found, saved) : [];
    return wrong.length > 0 ? { what: `putting back ${name}`, script: transition(name, saved, wrong) } : undefined;
  },
};

export function unit(name: string, want: Partial<UnitState>): Item {
  return item(unitKind, name, want);
}
