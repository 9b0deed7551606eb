// The library's exports as the compiler sees them, flattened to paths such as `ClusterArgs.nodes.*.role`.
import { join } from "node:path";
import ts from "typescript";

export interface Library {
  /** The types that each path allows or gives, as `string | Output<string>`. */
  types: Record<string, string>;
  /** The paths that a caller must set. */
  required: string[];
}

/** With the argument `wired`, how the components hand work to each other. The manual does not offer these. */
const INTERNAL = new Set(["wiring", "prepared"]);

/** The declarations of the other packages take seconds to read, and their types are compared by name alone. */
const IS_READ = /^(\.|zod|@pulumi\/pulumi$)/;

function compile(entry: string) {
  const options = { strict: true, module: ts.ModuleKind.Node20, lib: ["lib.es2024.d.ts"], types: [] };
  const host = ts.createCompilerHost(options);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseNone;
  host.resolveModuleNameLiterals = (names, from) =>
    names.map(({ text }) => (IS_READ.test(text) ? ts.resolveModuleName(text, from, options, host) : {}));
  return ts.createProgram([entry], options, host);
}

export function libraryOf(root: string): Library {
  const entry = join(root, "components/index.ts");
  const program = compile(entry);
  const checker = program.getTypeChecker();
  const forms = new Map<string, Set<string>>();
  const required = new Set<string>();

  const add = (path: string, form: string) => forms.set(path, (forms.get(path) ?? new Set()).add(form));
  const isPulumis = (symbol?: ts.Symbol) =>
    symbol?.declarations?.some((node) => node.getSourceFile().fileName.includes("/@pulumi/")) ?? false;
  const isOffered = (symbol: ts.Symbol) =>
    !INTERNAL.has(symbol.name) &&
    !symbol.name.startsWith("#") &&
    !symbol.declarations?.some(
      (node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier,
    ) &&
    !symbol.declarations?.some((node) => program.isSourceFileDefaultLibrary(node.getSourceFile())) &&
    !isPulumis(symbol);

  const exports = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
  const symbols = exports.map((symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol,
  );

  // A type that has a name of its own is spelt out under that name alone.
  const names = new Map(symbols.map((symbol, index) => [checker.getDeclaredTypeOfSymbol(symbol), exports[index].name]));

  function walkProperties(type: ts.Type, path: string, isGiven: boolean, above: ts.Type[]) {
    for (const property of type.getProperties().filter(isOffered)) {
      const inner = `${path}.${property.name}`;
      if (isGiven && !(property.flags & ts.SymbolFlags.Optional)) required.add(inner);
      walk(checker.getTypeOfSymbol(property), inner, isGiven, above);
    }
    if (type.getStringIndexType()) walk(type.getStringIndexType(), `${path}.*`, isGiven, above);
  }

  function walk(whole: ts.Type, path: string, isGiven: boolean, above: ts.Type[] = []) {
    for (const type of whole.isUnion() ? whole.types : [whole]) {
      const parts = type.isIntersection() ? type.types : [type];
      const wrapper = parts.find(({ symbol }) => ["OutputInstance", "Promise"].includes(symbol?.name));
      if (type.flags & ts.TypeFlags.Undefined || type.getProperty("wired")) continue;
      if (type.flags & ts.TypeFlags.StructuredType && names.has(type) && names.get(type) !== path) {
        add(path, names.get(type));
      } else if (wrapper) {
        add(path, wrapper.symbol.name.replace("Instance", ""));
        walk(checker.getTypeArguments(wrapper as ts.TypeReference)[0], path, isGiven, above);
      } else if (checker.isArrayType(type)) {
        add(path, "list");
        if (!above.includes(type)) walk(type.getNumberIndexType(), `${path}[]`, isGiven, [...above, type]);
      } else if (isPulumis(type.symbol)) {
        add(path, type.symbol.name);
      } else if (parts.every(({ flags }) => flags & ts.TypeFlags.Object)) {
        add(path, "object");
        if (!above.includes(type)) walkProperties(type, path, isGiven, [...above, type]);
      } else {
        add(path, checker.typeToString(type).replace(/^(true|false)$/, "boolean"));
      }
    }
  }

  function walkParameters(signature: ts.Signature, name: string) {
    signature.parameters.forEach((parameter, index) => {
      const path = `${name}(${index + 1})`;
      if (!checker.isOptionalParameter(parameter.valueDeclaration as ts.ParameterDeclaration)) required.add(path);
      walk(checker.getTypeOfSymbol(parameter), path, true);
    });
  }

  for (const [index, symbol] of symbols.entries()) {
    const { name } = exports[index];
    if (symbol.flags & ts.SymbolFlags.Class) {
      add(name, "class");
      walkParameters(checker.getTypeOfSymbol(symbol).getConstructSignatures()[0], name);
      walkProperties(checker.getDeclaredTypeOfSymbol(symbol), name, false, []);
    } else if (symbol.flags & ts.SymbolFlags.Function) {
      const [signature] = checker.getTypeOfSymbol(symbol).getCallSignatures();
      add(name, "function");
      walkParameters(signature, name);
      walk(signature.getReturnType(), `${name}()`, false);
    } else {
      walk(checker.getDeclaredTypeOfSymbol(symbol), name, true);
    }
  }
  const types = [...forms].map(([path, found]) => [path, [...found].sort().join(" | ")]);
  return { types: Object.fromEntries(types), required: [...required] };
}
