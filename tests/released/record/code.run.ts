// What is recorded from the release's code alone, without a lab.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { test } from "vitest";
import { surfaceOf } from "../support/surface";
import { built, commit, save, saveJson } from "./recording";

const load = createRequire(join(built, "package.json"));

// Found by their shape and not by their paths, which differ between releases. Loading a program would run it.
const modules = globSync("dist/providers/**/*.js", {
  cwd: built,
  absolute: true,
  ignore: "**/programs/{hook,tunnel}.js",
});
const exported = modules.flatMap((path) => Object.values(load(path)));
const kinds = new Map(exported.filter((value) => value?.observe && value.undo).map((kind) => [kind.name, kind]));

function isResourceType(word: string) {
  try {
    return Boolean(load("k3s-pulumi/provider").provider(word));
  } catch {
    return false;
  }
}

const text = (realPath: string, text: string) => ({ realPath, mode: "644", text });

/** What a container cannot have: the kind, the owner, the id, and what the kind would find on such a machine. */
const BEYOND_THE_LAB = [
  ["swap-off", "swap", "/swapfile", { areas: new Map([["/swapfile", { usedKiB: 0, priority: -2 }]]) }],
  ["fstab-swap", "swap", "/etc/fstab", text("/etc/fstab", "/swapfile none swap sw 0 0\n")],
  [
    "armbian-swap",
    "swap",
    "/etc/default/armbian-zram-config",
    text("/etc/default/armbian-zram-config", "ENABLED=true\n"),
  ],
  ["module", "modules", "br_netfilter", false],
  ["firewalld-rule", "firewall", "public port=6443/tcp", []],
  ["pi-cmdline", "raspberry-pi", "/boot/cmdline.txt", text("/boot/cmdline.txt", "console=tty1 rootwait\n")],
];

test("the resource types, the ledger kinds and the programs", async () => {
  const words = new Set(modules.flatMap((path) => readFileSync(path, "utf8").match(/\b[A-Z]\w+/g) ?? []));
  const types = [...words].filter(isResourceType).sort();
  const programCommand = exported.find((value) => value?.name === "programCommand");
  const programs = { hook: programCommand("hook"), tunnel: programCommand("tunnel") };
  await saveJson("release.json", { commit, types, kinds: [...kinds.keys()].sort(), programs });
});

test("a ledger with the kinds that no container has", async () => {
  const entries = BEYOND_THE_LAB.map(([kind, owner, id, found]) => ({
    kind,
    id,
    owners: [`0123456789ab/pi/${owner}`],
    saved: kinds.get(kind).change(id, null, found, undefined).saved,
  }));
  const Ledger = exported.find((value) => value?.name === "Ledger");
  await save("ledgers/beyond-the-lab.json", new Ledger("0123456789abcdef0123456789abcdef", entries).text);
});

test("the public surface", async () => {
  const { Command } = load("commander");
  await saveJson("surface.json", await surfaceOf(built, Command, () => load("./dist/cli/main.js")));
});
