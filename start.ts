// Where Pulumi enters this checkout. It runs index.ts as it is now, on top of the compiled library: Pulumi's own
// TypeScript support would compile the whole library at every start.
/* eslint-disable @typescript-eslint/no-require-imports -- this file is a hook of `require` */
import { readFileSync, statSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import type * as TypeScript from "typescript";

const LIBRARY = ["config", "components", "providers", "cli"];

const root = dirname(__dirname);

const compiledPath = (source: string): string => join(__dirname, relative(root, source)).replace(/\.ts$/, ".js");

/** By the source's ctime, which also moves when an older file is put back in its place. */
function isCompiled(source: string): boolean {
  const compiled = statSync(compiledPath(source), { throwIfNoEntry: false });
  return compiled !== undefined && compiled.mtimeMs > statSync(source).ctimeMs;
}

/** Checks the syntax, and not the types. */
function transpile(fileName: string): string {
  const ts = require("typescript") as typeof TypeScript;
  const { outputText, diagnostics = [] } = ts.transpileModule(readFileSync(fileName, "utf8"), {
    fileName,
    compilerOptions: { target: ts.ScriptTarget.ES2023, module: ts.ModuleKind.CommonJS },
    reportDiagnostics: true,
  });
  if (diagnostics.length > 0) throw new SyntaxError(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({})));
  return outputText;
}

require.extensions[".ts"] = (loaded, source) => {
  const isLibrary = LIBRARY.some((folder) => source.startsWith(join(root, folder, sep)));
  if (isLibrary) {
    loaded.exports = require(compiledPath(source)) as unknown;
  } else {
    const code = isCompiled(source) ? readFileSync(compiledPath(source), "utf8") : transpile(source);
    (loaded as unknown as { _compile: (code: string, file: string) => void })._compile(code, source);
  }
};

module.exports = require(join(root, "index.ts")) as unknown;
