import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { systemd } from "../../../providers/host/os/systemd";
import { swapItems } from "../../../providers/host/prep/swap";
import { parseActiveSwap, swapOffKind } from "../../../providers/host/prep/swap/active";
import { Ledger } from "../../../providers/ledger/ledger";
import { wantsOf } from "./recorded-machine";

const ALWAYS = { "/etc/fstab": null, "/etc/default/armbian-zram-config": null };
const shown = (id, fragment, source = "") =>
  `Id=${id}\nLoadState=loaded\nFragmentPath=${fragment}\nSourcePath=${source}\n`;
const wants = (sources, entries = []) => wantsOf(swapItems(sources, new Ledger("id", entries), systemd));
const [masked, stopped] = [{ masked: true }, { enabled: false, active: false }];

test.each([
  ["fstab", shown("swapfile.swap", "/run/systemd/generator/swapfile.swap", "/etc/fstab"), {}],
  ["swapon by hand", shown("dev-sdb.swap", ""), {}],
  [
    "the owner's unit",
    shown("var-swap.swap", "/etc/systemd/system/var-swap.swap"),
    { "var-swap.swap": { enabled: false } },
  ],
  ["zram-generator", shown("dev-zram0.swap", "/run/systemd/generator/dev-zram0.swap"), { "dev-zram0.swap": masked }],
  [
    "gpt-auto",
    shown("dev-sda2.swap", "/run/systemd/generator.late/dev-sda2.swap"),
    { "dev-sda2.swap": masked, "swap.target": masked },
  ],
  ["zram-tools", shown("zramswap.service", "/lib/systemd/system/zramswap.service"), { "zramswap.service": stopped }],
  [
    "dphys-swapfile",
    shown("dphys-swapfile.service", "/lib/systemd/system/dphys-swapfile.service"),
    { "dphys-swapfile.service": stopped },
  ],
  [
    "rpi-swap",
    "/etc/rpi/swap.conf\n",
    { "/etc/rpi/swap.conf.d/99-k3s-pulumi.conf": expect.objectContaining({ content: "[Main]\nMechanism=none\n" }) },
  ],
])("swap from %s", (_source, sources, wanted) => {
  const absent = "Id=zram-config.service\nLoadState=not-found\nFragmentPath=\nSourcePath=\n";
  expect(wants(`${sources}\n${absent}`)).toEqual({ ...ALWAYS, ...wanted });
});

test("what we switched off stays off, although it no longer shows", () => {
  const entries = [
    { kind: "swap-off", id: "/dev/zram0", saved: { priority: 100 } },
    { kind: "unit", id: "dev-zram0.swap", saved: { masked: false } },
    { kind: "unit", id: "iscsid.service", saved: { enabled: false } },
  ];
  expect(wants("", entries)).toEqual({ ...ALWAYS, "/dev/zram0": null, "dev-zram0.swap": masked });
});

test.each([
  ["beforehand", 1000, "echo ran >&2"],
  ["from swapoff", 900000, "return 2"],
])("a lack of memory is told %s", (_when, available, swapoff) => {
  const found = parseActiveSwap(`/my\\040swap   file\t\t1048572\t\t204800\t\t-2\nMemAvailable:   ${available} kB\n`);
  const { script } = swapOffKind.change("/my swap", null, found);
  const { status, stderr } = spawnSync("/bin/sh", ["-ec", `swapoff() { ${swapoff}; }\n${script}`], {
    encoding: "utf8",
    env: { PATH: "/nonexistent" },
  });
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/^there is not enough free memory to take back the 200 MiB/),
  ]);
});
