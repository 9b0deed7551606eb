import { expect, test } from "vitest";
import { containerdCause, containerdLogOf, lastWords } from "../../../providers/host/k3s/journal";

const logged = (level, message) => `time="2026-01-01T10:00:00Z" level=${level} msg="${message}"`;
const NOISE = [..."abcdefghijkl"].map(
  (word) => `{"level":"warn","msg":"retrying ${word}","error":"connection refused"}`,
);
const LOG = "/srv/k3s/agent/containerd/containerd.log";

test.each([
  logged("error", "Shutdown request received: containerd exited: exit status 1"),
  logged("fatal", "Error: preparing server: failed to bootstrap cluster data"),
  "Error: unknown flag: --max-podz",
  "Incorrect Usage: flag provided but not defined: -bogus",
  "panic: runtime error: invalid memory address",
  'F0101 10:00:00.000000 12 server.go:1] "failed to run Kubelet"',
])("the line that ended k3s is found among the errors before and after it: %s", (cause) => {
  expect(lastWords([...NOISE, cause, ...NOISE, cause, ...NOISE].join("\n"))).toEqual([cause]);
});

test("a k3s that was asked to stop has no last words", () => {
  const lines = [
    logged("info", "Shutdown request received"),
    logged("info", "Shutdown request received: context canceled"),
  ];
  expect(lastWords([...NOISE, ...lines].join("\n"))).toEqual([]);
});

test("containerd's own log is asked only when containerd has ended k3s", () => {
  const journal = (who) => `${logged("info", `Logging containerd to ${LOG}`)}\n${logged("fatal", `${who} exited: 1`)}`;
  expect(["containerd", "kubelet"].map((who) => containerdLogOf(journal(who)))).toEqual([LOG, undefined]);
});

test("containerd's cause is its last verdict, although it has begun again since", () => {
  const cause = "containerd: failed to load TOML: config.toml: (3, 1): no value can start with [";
  const log = [
    "containerd: an older failure",
    logged("warning", "failed to load plugin"),
    cause,
    logged("info", "starting"),
  ];
  expect(containerdCause(log.join("\n"))).toBe(cause);
});
