// Stands in for the machines' package managers. Its steps reach the machine and change nothing, so faults can strike them.
import { vi } from "vitest";
import * as patching from "../../providers/host/patching";
import { sh } from "../../providers/ssh/shell";

/** `offered` has each node's packages with upgrades, and libc6 needs a reboot. Gives the function that ends this. */
export function offerUpgrades(offered: Record<string, string[]>): () => void {
  const pending = new Map(Object.entries(offered));
  const bootsToEnd = new Set<string>();
  const spies = [
    vi.spyOn(patching, "pendingUpgrades").mockImplementation(async (machine) => {
      await machine.run("looking for upgrades", sh`:`);
      return pending.get(machine.name) ?? [];
    }),
    vi
      .spyOn(patching, "rebootReason")
      .mockImplementation(async ({ facts }) => (bootsToEnd.has(facts.bootId) ? "of libc6" : undefined)),
    vi.spyOn(patching, "upgradePackages").mockImplementation(async (machine, _patcher, report) => {
      await machine.run("upgrading packages", sh`:`);
      const upgraded = pending.get(machine.name) ?? [];
      if (upgraded.includes("libc6")) bootsToEnd.add(machine.facts.bootId);
      pending.delete(machine.name);
      report(upgraded.map((one) => `${one} 1 → 2`));
    }),
  ];
  return () => spies.forEach((spy) => spy.mockReset().mockRestore());
}
