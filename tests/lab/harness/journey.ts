import { afterAll, beforeAll, beforeEach, describe, test } from "vitest";
import { type Kind, Lab } from "./lab";
import { labCommand, orThrow } from "./process";

export interface JourneyOptions {
  /** Default 1. */
  servers?: number;
  /** Default 0. */
  agents?: number;
  /** Nodes that the stack does not list. Default 0. */
  spare?: number;
  /** Default `stand-in`, which `K3S_LAB_KIND=release` replaces by the real k3s. */
  k3s?: Kind;
  /** Adds `vm1`, which the stack does not list. */
  vm?: boolean;
  /** Gives each container a disk that is quickly filled. */
  smallDisks?: boolean;
  /** By node: a file of tests/lab/flavours, or several, as in `openrc+busybox`. */
  flavours?: Record<string, string>;
  /** Keeps the keys by which a fresh stack switches off absent addons. Otherwise it starts from the product's defaults. */
  freshStack?: boolean;
}

const canRunLab = process.platform === "linux" && process.getuid?.() === 0;

/** A story on a fresh lab. Its tests run in order and build on each other, so the first failure skips the rest. */
export function journey(title: string, options: JourneyOptions, steps: (lab: Lab) => void): void {
  const { servers = 1, agents = 0, spare = 0, k3s = "stand-in", vm = false, smallDisks = false } = options;
  const kind = k3s === "stand-in" && process.env.K3S_LAB_KIND === "release" ? "release" : k3s;
  const counts = { server: servers, agent: agents, spare, vm: vm ? 1 : 0 };
  const lab = new Lab(kind, Object.entries(counts).flatMap(nodeNames));

  if (!canRunLab && process.env.CI) {
    test(title, () => {
      throw new Error("The lab needs Linux and root, and CI may not skip it.");
    });
    return;
  }

  describe(title, { skip: !canRunLab, concurrent: false, shuffle: false }, () => {
    let failed = false;

    beforeAll(async () => {
      const sizes = ["--servers", servers, "--agents", agents, "--spare", spare].map(String);
      const extras = [...(vm ? ["--vm"] : []), ...(smallDisks ? ["--small-disks"] : [])];
      const flavours = Object.entries(options.flavours ?? {}).flatMap((choice) => ["--flavour", choice.join("=")]);
      await orThrow("lab up", labCommand(["up", ...sizes, "--k3s", kind, ...extras, ...flavours]));
      if (!options.freshStack) await lab.configure((config) => ["addons", "dns"].forEach((key) => delete config[key]));
    });

    beforeEach(({ skip, onTestFailed }) => {
      if (failed) skip("an earlier step failed");
      onTestFailed(async () => {
        failed = true;
        await printJournals(lab);
      });
    });

    afterAll(async () => {
      if (!(failed && process.env.K3S_LAB_KEEP)) await orThrow("lab down", labCommand(["down"]));
    });

    steps(lab);
  });
}

function nodeNames([role, count]: [string, number]): string[] {
  return Array.from({ length: count }, (_, index) => `${role}${index + 1}`);
}

async function printJournals(lab: Lab): Promise<void> {
  const script = `if [ -d /run/openrc ]; then tail -n 40 /var/log/k3s*.log
    else journalctl --unit 'k3s*' --lines 40 --no-hostname --no-pager; fi | cut -c 1-300`;
  for (const node of lab.nodes) {
    console.error(`The end of the k3s journal on ${node}:\n${await lab.exec(node, script).catch(String)}`);
  }
}
