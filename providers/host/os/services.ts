// Services: which manager a machine has, and the ledger's kind for a service's state.
import * as z from "zod";
import type { Item, Kind } from "../../ledger/kind";
import { item, UNDO_STAGE } from "../../ledger/kind";
import type { Facts } from "../../ssh/facts";
import type { Machine } from "../../ssh/machine";
import { openrc } from "./openrc";
import type { ServiceManager, ServiceState, ServiceStatus } from "./service-manager";
import { systemd } from "./systemd";

/** The one place that chooses a manager. Preflight refuses a machine that runs neither. */
export const servicesOf = (facts: Facts): ServiceManager => (facts.openrc ? openrc : systemd);

export function serviceStatus(machine: Machine, name: string): Promise<ServiceStatus> {
  return servicesOf(machine.facts).status(machine, name);
}

const serviceState = z.object({ masked: z.boolean(), enabled: z.boolean(), active: z.boolean() });

/** The parts of `want` that are not so. */
function unmet(found: ServiceStatus, want: Partial<ServiceState>): (keyof ServiceState)[] {
  return serviceState
    .keyof()
    .options.filter((key) => want[key] !== undefined && want[key] !== found[key])
    .filter((key) => key !== "enabled" || found.installable);
}

function only(state: Partial<ServiceState>, keys: (keyof ServiceState)[]): Partial<ServiceState> {
  return Object.fromEntries(keys.map((key) => [key, state[key]]));
}

/** The state of a service. Only what we changed is saved and put back. */
export const unitKind: Kind<Partial<ServiceState>, ServiceStatus, Partial<ServiceState>> = {
  name: "unit",
  saved: serviceState.partial(),
  undoStage: UNDO_STAGE.services,
  observe: serviceStatus,

  change(name, want, found, saved, facts) {
    const wrong = unmet(found, want);
    if (wrong.length === 0) return undefined;
    return {
      what: `${name} is ${wrong.map((key) => (found[key] ? key : `not ${key}`)).join(" and ")}`,
      saved: { ...only(found, wrong), ...saved },
      script: servicesOf(facts).set(name, only(want, wrong)),
    };
  },

  undo(name, found, saved, facts) {
    const wrong = found.exists ? unmet(found, saved) : [];
    if (wrong.length === 0) return undefined;
    return { what: `putting back ${name}`, script: servicesOf(facts).set(name, only(saved, wrong)) };
  },
};

export function unit(name: string, want: Partial<ServiceState>): Item {
  return item(unitKind, name, want);
}
