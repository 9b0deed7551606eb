// What Pulumi's engine does, as runs of the toys' program. The model and Pulumi itself are both held to this table.
import type { Options } from "..";
import { WORD } from "./toys.mjs";

export interface Run extends Options {
  command?: "up" | "preview" | "refresh" | "destroy" | "taint" | "deleteFromState" | "export" | "import";
  /** The label of the resource whose state is edited. */
  of?: string;
  /** The program from this run on. */
  toys?: object;
  fault?: string;
  fails?: true;
  /** A check shows the old value, the new one, and what it was given of another toy's result. */
  calls?: string;
  /** Where the state holds the toys' word in clear afterwards. */
  inClear?: string;
}

/** `b` takes the result of `a`. */
const pair = (a: number, b: number, options = {}) => ({ a: { value: a }, b: { value: b, from: "a", ...options } });
const onlyA = (value: number) => ({ a: { value } });
const created = { toys: pair(1, 1) };
const waiting = (a: number, b: number, after = "a.urn") => ({ a: { value: a }, b: { value: b, after } });
const counting = (b: number) => ({ a: { value: 1, counts: true }, b: { value: b, from: "a" } });
const withWord = (value: number, word: string, options = {}) => ({ a: { value, word, ...options } });
const SAME_A = "check a(1>1), diff a";

export const SEQUENCES: Record<string, Run[]> = {
  "create, keep, update and delete": [
    { command: "preview", toys: pair(1, 1), calls: "check a(>1), check b(>1 unknown)" },
    { calls: "check a(>1), create a, check b(>1 a1), create b" },
    { calls: `${SAME_A}, check b(1>1 a1), diff b` },
    { command: "preview", toys: pair(2, 1), calls: "check a(1>2), diff a, check b(1>1 unknown), diff b" },
    { calls: "check a(1>2), diff a, update a, check b(1>1 a2), diff b, update b" },
    { command: "destroy", calls: "delete b(1), delete a(2)" },
  ],
  "a failed update keeps the old inputs, and neither it nor a refusal lets anything be deleted": [
    created,
    { toys: onlyA(2), fault: "update a", fails: true, calls: "check a(1>2), diff a, update a" },
    { toys: onlyA(-1), continueOnError: true, fails: true, calls: "check a(1>-1)" },
    { toys: onlyA(1), calls: `${SAME_A}, delete b(1)` },
  ],
  "partial state is saved, and updated although nothing differs": [
    { toys: onlyA(1), fault: "half create a", fails: true, calls: "check a(>1), create a" },
    { calls: `${SAME_A}, update a` },
    { toys: onlyA(2), fault: "half update a", fails: true },
    { calls: "check a(1>2), diff a, update a" },
  ],
  "a replacement is created first, and the old one waits for a run that gets to its deletes": [
    created,
    { replace: ["Toy a"], calls: "check a(>1), create a, check b(1>1 a1), diff b, delete a(1)" },
    {
      toys: pair(11, 1),
      fault: "update b",
      fails: true,
      calls: "check a(1>11), diff a, check a(>11), create a, check b(1>1 a11), diff b, update b",
    },
    { calls: "check a(11>11), diff a, check b(1>1 a11), diff b, update b, delete a(1)" },
  ],
  "what is not targeted is not checked": [
    created,
    { toys: pair(2, 2), target: ["Toy b"], calls: "check b(1>2 a1), diff b, update b" },
    { exclude: ["Toy a"], calls: "check b(2>2 a1), diff b" },
    {
      target: ["Toy a"],
      targetDependents: true,
      calls: "check a(1>2), diff a, update a, check b(2>2 a2), diff b, update b",
    },
    { command: "destroy", target: ["Toy a"], fails: true, calls: "" },
    { command: "destroy", target: ["Toy a"], targetDependents: true, calls: "delete b(2), delete a(2)" },
    { target: ["Toy b"], fails: true, calls: "check b(>2)" },
  ],
  "going on after an error skips the dependents, and deletes the rest": [
    { toys: { ...pair(1, 1), c: { value: 1, from: "a" } } },
    {
      toys: pair(2, 2),
      fault: "update a",
      continueOnError: true,
      fails: true,
      calls: "check a(1>2), diff a, update a, delete c(1)",
    },
    { command: "destroy", fault: "delete b", continueOnError: true, fails: true, calls: "delete b(1)" },
  ],
  "a program that fails by a rejection goes on to its end, and nothing is deleted": [
    { toys: { ...pair(1, 1), c: { value: 1 } } },
    {
      toys: { ...pair(2, 1), a: { value: 2, throws: true } },
      continueOnError: true,
      fails: true,
      calls: "check a(1>2), diff a, update a, check b(1>1 a2), diff b, update b",
    },
  ],
  "a replacement that is half created takes the old one's place": [
    { toys: onlyA(1) },
    { targetReplace: ["Toy a"], fault: "half create a", fails: true, calls: "check a(>1), create a" },
    { calls: `${SAME_A}, update a, delete a(1)` },
  ],
  "a refresh comes first, and its failure ends the run": [
    { toys: onlyA(1) },
    { command: "refresh", calls: "read a, diff a" },
    { refresh: true, calls: `read a, diff a, ${SAME_A}` },
    { refresh: true, fault: "read a", fails: true, calls: "read a" },
  ],
  "protect and deletedWith": [
    { toys: pair(1, 1, { protect: true }) },
    { command: "destroy", fails: true, calls: "" },
    { toys: pair(1, 1, { deletedWith: "a" }) },
    { command: "destroy", calls: "delete a(1)" },
  ],
  "what a check changes is saved at once, although nothing differs": [
    { toys: counting(1) },
    { command: "preview", calls: "check a(1>1 #1), diff a, check b(1>1 a1), diff b" },
    { calls: "check a(1>1 #1), diff a, check b(1>1 a1), diff b" },
    {
      toys: counting(2),
      fault: "kill update b",
      fails: true,
      calls: "check a(1>1 #2), diff a, check b(1>2 a1), diff b, update b",
    },
    { fault: "update b", fails: true, calls: "check a(1>1 #3), diff a, check b(1>2 a1), diff b, update b" },
    { refresh: true, target: ["Toy a"], calls: "read a, diff a, check a(1>1 #4), diff a" },
  ],
  "a promise of a URN orders two resources, and records no dependency": [
    { command: "preview", toys: waiting(1, 1), calls: "check a(>1), check b(>1)" },
    { fault: "create a", fails: true, calls: "check a(>1), create a" },
    { fault: "create a", continueOnError: true, fails: true, calls: "check a(>1), create a, check b(>1), create b" },
    { toys: waiting(1, 2), target: ["Toy b"], calls: "check b(1>2), diff b, update b" },
    { exclude: ["Toy a"], calls: "check b(2>2), diff b" },
    { calls: "check a(>1), create a, check b(2>2), diff b" },
    { toys: waiting(2, 2), fault: "update a", fails: true, calls: "check a(1>2), diff a, update a" },
    {
      fault: "update a",
      continueOnError: true,
      fails: true,
      calls: "check a(1>2), diff a, update a, check b(2>2), diff b",
    },
    { command: "destroy", target: ["Toy a"], calls: "delete a(1)" },
  ],
  "a promise of a result that never comes keeps its resource from being registered, and may get it deleted": [
    { command: "preview", toys: waiting(1, 1, "a.result"), fails: true, calls: "check a(>1)" },
    { exclude: ["Toy a"], fails: true, calls: "" },
    { calls: "check a(>1), create a, check b(>1), create b" },
    { toys: waiting(2, 1, "a.result"), target: ["Toy b"], calls: "check b(1>1), diff b" },
    { fault: "update a", fails: true, calls: "check a(1>2), diff a, update a" },
    { fault: "update a", continueOnError: true, fails: true, calls: "check a(1>2), diff a, update a, delete b(1)" },
  ],
  "so does one whose resource is left out, with no failure before": [
    { toys: { b: { value: 1 } } },
    { toys: waiting(1, 1, "a.result"), exclude: ["Toy a"], fails: true, calls: "delete b(1)" },
  ],
  "nor does the result come of what is skipped after a failure": [
    { toys: { ...pair(1, 1), c: { value: 1, after: "b.result" } } },
    {
      toys: { ...pair(2, 1), c: { value: 1, after: "b.result" } },
      fault: "update a",
      continueOnError: true,
      fails: true,
      calls: "check a(1>2), diff a, update a, delete c(1)",
    },
  ],
  "a tainted resource is replaced once, and so is the target of a replacement": [
    created,
    { command: "taint", of: "Toy c", fails: true },
    { command: "taint", of: "Toy a" },
    { command: "refresh", target: ["Toy a"] },
    { fault: "create a", fails: true, calls: "check a(>1), create a" },
    { calls: "check a(>1), create a, check b(1>1 a1), diff b, delete a(1)" },
    { calls: `${SAME_A}, check b(1>1 a1), diff b` },
    { command: "taint", of: "Toy a" },
    { target: ["Toy b"], calls: "check b(1>1 a1), diff b" },
    { calls: "check a(>1), create a, check b(1>1 a1), diff b, delete a(1)" },
    { toys: pair(2, 2), targetReplace: ["Toy a"], calls: "check a(>2), create a, delete a(1)" },
  ],
  "what is deleted from the state is created again, and an older state is taken at its word": [
    created,
    { command: "export" },
    { command: "deleteFromState", of: "Toy a", fails: true },
    { command: "deleteFromState", of: "Toy a", targetDependents: true, calls: "" },
    { toys: pair(2, 2, { protect: true }), calls: "check a(>2), create a, check b(>2 a2), create b" },
    { command: "deleteFromState", of: "Toy a", targetDependents: true, fails: true },
    { command: "import", calls: "" },
    { command: "deleteFromState", of: "Toy b" },
    { calls: "check a(1>2), diff a, update a, check b(>2 a2), create b" },
  ],
  "a destroy that runs the program checks and creates nothing, and takes the program's options": [
    created,
    { command: "destroy", runProgram: true, toys: pair(2, 2, { protect: true }), fails: true, calls: "" },
    { command: "destroy", fails: true, calls: "" },
    { command: "destroy", runProgram: true, toys: pair(2, 2), target: ["Toy b"], calls: "delete b(1)" },
    { toys: pair(1, 1) },
    {
      command: "destroy",
      runProgram: true,
      toys: { a: { value: 2, from: "b" }, b: { value: 2, from: "a" }, c: { value: 1 } },
      calls: "delete b(1), delete a(1)",
    },
  ],
  "a destroy that runs the program, of a resource that now depends on a new one": [
    { toys: { b: { value: 1 } } },
    { command: "destroy", runProgram: true, toys: pair(1, 1), calls: "delete b(1)" },
    { calls: "check a(>1), create a, check b(>1 a1), create b" },
  ],
  "an output is secret if the input of its name is, or if the program says so": [
    { toys: withWord(1, "plain"), inClear: "a.inputs.word a.outputs.word" },
    { toys: withWord(1, "secret"), inClear: "" },
    { toys: withWord(1, "plain"), inClear: "a.inputs.word" },
    { toys: withWord(2, "secret", { echoes: "yes" }), inClear: "a.outputs.echo" },
    { toys: withWord(2, "secret", { echoes: "yes", additionalSecretOutputs: ["echo"] }), inClear: "" },
    { toys: withWord(3, "nested"), inClear: "a.inputs.nested.beside a.outputs.nested.beside" },
    { toys: { ...withWord(4, "list"), b: { value: 1 } }, inClear: "" },
    { toys: { ...withWord(5, "secret"), b: { value: 2, wordFrom: "a" } }, inClear: "" },
  ],
  "partial state has the new inputs' secrets, and a refresh keeps inputs' and outputs' apart": [
    { toys: onlyA(1) },
    { toys: withWord(2, "secret", { readsInputs: true }), fault: "half update a", fails: true, inClear: "" },
    { command: "refresh", inClear: "a.inputs.word" },
    { toys: withWord(3, "secret", { readsInputs: true }), inClear: "" },
    { command: "refresh", inClear: "" },
    {
      toys: withWord(4, "secret", { echoes: WORD }),
      fault: "half update a",
      fails: true,
      inClear: "a.initErrors.0 a.outputs.echo a.outputs.echoes",
    },
  ],
};
