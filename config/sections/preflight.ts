import { choice, listOf, option, optionalSection } from "../values";

export const WAIVABLE_CHECKS = [
  "systemd",
  "architecture",
  "memory",
  "disk",
  "read-only",
  "noexec",
  "overlayfs",
  "cgroup-version",
  "cgroup-controllers",
  "kernel",
  "clock",
  "ports",
  "address",
  "duplicate-address",
  "leftovers",
  "cni-owner",
  "runtime",
] as const;

export type WaivableCheck = (typeof WAIVABLE_CHECKS)[number];

export const preflight = optionalSection({
  waive: option(
    listOf(choice(WAIVABLE_CHECKS)).default([]),
    "free",
    "Preflight checks to skip. A problem that they find is printed, but does not stop the run.",
  ),
});
