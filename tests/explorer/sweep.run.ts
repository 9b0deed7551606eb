// Each of the riskiest edits, cut off after every one of its remote steps in turn, and then reverted. Random sequences
// seldom hit a window that is one step wide. `scripts/explore --sweep` starts it.
import { expect, test } from "vitest";
import { TOKENS, VERSIONS } from "./edits";
import { describeFinding } from "./explore";
import { inMemory } from "./memory-ground";
import { MACHINES } from "./model";
import { play } from "./play";
import type { Edit, Fault, Sequence, Start } from "./steps";

const print = (text: string) => process.stdout.write(`${text}\n`);

const THREE: Start = { nodes: ["cp1", "cp2", "cp3", "w1"], datastore: "etcd" };
const ONE: Start = { nodes: ["cp1", "w1"], datastore: "etcd" };
const SQLITE: Start = { nodes: ["cp1", "w1"], datastore: "sqlite" };

const token: Edit = ["token", TOKENS[1]];
const [, patch, minor, distant] = VERSIONS.map((version): Edit => ["version", version]);
const added = (name: string): Edit => [`nodes.${name}`, { role: "server" }];
const removed = (name: string): Edit => [`nodes.${name}`, null];

const SWEEPS: [title: string, start: Start, edits: Edit[]][] = [
  ["a new token", THREE, [token]],
  ["a new token on SQLite", SQLITE, [token]],
  ["a new token with a patch release", THREE, [token, patch]],
  ["a minor release", THREE, [minor]],
  ["two minor releases", ONE, [distant, ["upgrade.via", [VERSIONS[2]]]]],
  ["from SQLite to three servers", SQLITE, [["datastore.type", "etcd"], added("cp2"), added("cp3")]],
  ["one of three servers is swapped", THREE, [removed("cp1"), added("cp4")]],
  ["the only server is swapped", ONE, [removed("cp1"), added("cp2")]],
  ["from three servers to one", THREE, [removed("cp1"), removed("cp3")]],
];

function cutOff(start: Start, edits: Edit[], fault: Fault): Sequence {
  const flags = { skipPreview: true };
  return {
    start,
    steps: [
      { do: "up", edits, flags, fault },
      { do: "up", edits: "revert", flags },
    ],
  };
}

/** Whether the run gets as far as the fault's step. One that it does not reach ends the sweep of that node. */
async function strikes({ start, steps: [first] }: Sequence): Promise<boolean> {
  return play({ start, steps: [first] }, inMemory).then(
    ({ outcomes }) => outcomes[0].struck,
    () => false,
  );
}

let played = 0;

test.each(SWEEPS)("%s", async (title, start, edits) => {
  const before = played;
  const kinds = new Set<string>();
  for (const how of ["kill", "lost-link"] as const) {
    for (const node of MACHINES) {
      for (let skip = 0, struck = true; struck; skip++) {
        const sequence = cutOff(start, edits, { how, node, skip, when: "after" });
        played++;
        try {
          [{ struck }] = (await play(sequence, inMemory)).outcomes;
        } catch (error) {
          if (!kinds.has(error.kind))
            print(`\n${describeFinding({ ...error, message: error.message, after: played, sequence })}\n`);
          kinds.add(error.kind);
          struck = await strikes(sequence);
        }
      }
    }
  }
  print(`${played - before} sequences in the sweep of: ${title}`);
  expect([...kinds]).toEqual([]);
});
