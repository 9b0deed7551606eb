// The addons' own programs, which no package registry has as images. docs/lab.md says what K3S_LAB_ADDONS must hold.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe } from "vitest";
import type { Lab } from "../../lab/harness";
import { eachNode } from "./cluster";

const folder = process.env.K3S_LAB_ADDONS;

export const addonFile = (name: string) => join(folder ?? "", name);

/** Skips the journeys unless the folder has these files, and then says in their title what it lacks. */
export function withAddons(files: string[], journeys: () => void) {
  const absent = files.filter((name) => !folder || !existsSync(addonFile(name)));
  if (absent.length === 0) describe("with K3S_LAB_ADDONS", journeys);
  else describe.skip(`K3S_LAB_ADDONS lacks ${absent.join(", ")}`, journeys);
}

/** Leaves image archives where every node's k3s imports them. */
export async function loadImages(lab: Lab, ...names: string[]) {
  const images = "/var/lib/rancher/k3s/agent/images";
  for (const name of names) {
    const stdin = await readFile(addonFile(name));
    await eachNode(lab.nodes, (node) => lab.exec(node, `mkdir -p ${images} && cat >${images}/${name}`, { stdin }));
  }
}
