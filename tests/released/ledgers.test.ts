import { describe, expect, test } from "vitest";
import { releases } from "./support/fixtures";
import { kindNamed, memos, openLedger } from "./support/today";

describe.each(releases)("the ledgers of $name", ({ ledgers, kinds }) => {
  const entries = ledgers.flatMap(({ text }) => JSON.parse(text).entries);

  test("the fixtures hold every kind of that release", () => {
    expect([...new Set(entries.map(({ kind }) => kind))].sort()).toEqual(kinds);
  });

  test.each(ledgers)("$name opens whole", async ({ text }) => {
    const ledger = await openLedger(text);
    const written = JSON.parse(text).entries;
    expect(ledger.entries).toMatchObject(written);
    for (const { kind, id, saved } of written) {
      expect(kindNamed(kind), kind).toBeDefined();
      expect({ saved: ledger.saved(kindNamed(kind)).get(id) }, `${kind} ${id}`).toMatchObject({ saved });
    }
  });

  test.each(Object.keys(memos))("the memo %s reads as it was written", async (id) => {
    const holders = ledgers.flatMap(({ text }) => {
      const entry = JSON.parse(text).entries.find((one) => one.kind === "memo" && one.id === id);
      return entry ? [{ text, saved: entry.saved }] : [];
    });
    expect(holders).not.toEqual([]);
    for (const { text, saved } of holders) expect(memos[id].read(await openLedger(text))).toMatchObject(saved);
  });
});
