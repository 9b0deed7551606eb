// Failures at a chosen step.

export interface Step {
  address: string;
  /** The name that the product logged in under. */
  node: string;
  /** Such as "starting k3s". */
  step: string;
  /** Empty for an upload. */
  script: string;
}

export interface Fault {
  /**
   * - `error`: the step ends with status 1.
   * - `lost-link`: the connection breaks; the next login works.
   * - `power-cut`: the machine goes off, and stays off until `powerOn`.
   * - `kill`: the provider's process dies.
   * - a function: it is called, and the step goes on.
   */
  how: "error" | "lost-link" | "power-cut" | "kill" | ((step: Step) => void);
  /** An address or a node's name. Any machine when absent. */
  machine?: string;
  /** Part of the step's name, or a test of the whole step. Any step when absent. */
  step?: string | RegExp | ((step: Step) => boolean);
  /** How many matching steps to let through first. Alone, it picks a step by its index in the run. */
  skip?: number;
  /** Before the script (the default), after it, or after so many of its commands. */
  when?: "before" | "after" | number;
}

/** What the product's calls throw once its process counts as dead, so that it unwinds without any effect. */
export class Killed extends Error {
  constructor() {
    super("The run was killed.");
  }
}

function matches({ machine, step: wanted = "" }: Fault, step: Step): boolean {
  if (machine !== undefined && machine !== step.address && machine !== step.node) return false;
  if (typeof wanted === "function") return wanted(step);
  return typeof wanted === "string" ? step.step.includes(wanted) : wanted.test(step.step);
}

export class Faults {
  readonly #armed: { fault: Fault; seen: number; struck: boolean }[] = [];

  arm(fault: Fault): { readonly struck: boolean } {
    const armed = { fault, seen: 0, struck: false };
    this.#armed.push(armed);
    return armed;
  }

  /** The fault that is due at this step, if any. */
  take(step: Step): Fault | undefined {
    const matching = this.#armed.filter(({ fault, struck }) => !struck && matches(fault, step));
    const [due] = matching.filter((armed) => armed.seen++ >= (armed.fault.skip ?? 0));
    if (due) due.struck = true;
    return due?.fault;
  }
}
