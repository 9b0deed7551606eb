import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Struct, unpackedStruct } from "./structs";

test("properties arrive as they would through protobuf, with their keys in the same order", () => {
  const key = fc.stringMatching(/^[a-zA-Z0-9_-]{1,4}$/);
  const properties = fc.dictionary(key, fc.jsonValue({ stringUnit: fc.constantFrom("a", "B", "1", "é") }));
  const property = fc.property(properties, (given) => {
    const through = (pack) => JSON.stringify(pack(given).toJavaScript());
    expect(through(unpackedStruct)).toBe(through(Struct.fromJavaScript));
  });
  fc.assert(property, { seed: 1 });
});

test.for([Struct.fromJavaScript, unpackedStruct])("a value that is undefined cannot be sent", (pack) => {
  expect(() => pack({ list: [undefined] })).toThrow("Unexpected struct type");
});
