import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

test("in strict TypeScript, optional addons can be left out", () => {
  const file = join(import.meta.dirname, "fixtures/addon-arguments.ts");
  const options = { strict: true, module: ts.ModuleKind.Node20, resolveJsonModule: true, types: [] };
  const program = ts.createProgram([file], options);
  const mistakes = program.getSemanticDiagnostics(program.getSourceFile(file));
  expect(mistakes.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, "\n"))).toEqual([]);
});
