import { expect, test } from "vitest";
import { splitAtDashes } from "../../../cli/operations/exec";

test.each([
  ["exec -- ls", [], ["ls"]],
  ["exec w1 --json w2 -- git log -- w1", ["w1", "w2"], ["git", "log", "--", "w1"]],
])("`%s` is split at its first --", (line, names, command) => {
  expect(splitAtDashes([...names, ...command], line.split(" "))).toEqual({ names, command });
});

test.each(["exec w1 uptime", "exec w1 --"])("`%s` has no command", (line) => {
  expect(() => splitAtDashes(["w1"], line.split(" "))).toThrow("after --");
});
