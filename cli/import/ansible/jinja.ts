// Evaluates the Jinja that inventories commonly hold. A template engine would render an undefined name, a vaulted
// value or a fact of the machine as something; here each of them, like any other construct, becomes `unknown`.
import * as library from "@huggingface/jinja";
import { isIPv6 } from "node:net";
import { isDeepStrictEqual } from "node:util";
import { bool, isMap } from "../../../config/values";
import { unknown, whyUnknown } from "./values";

/** A map whose entries are evaluated when they are asked for. */
export type Scope = (name: string) => unknown;

type Node =
  | { type: "StringLiteral" | "IntegerLiteral" | "Identifier" | "Comment"; value: string }
  | { type: "ArrayLiteral"; value: Node[] }
  | { type: "If"; test: Node; body: Node[]; alternate: Node[] }
  | { type: "Ternary"; condition: Node; trueExpr: Node; falseExpr: Node }
  | { type: "SelectExpression"; lhs: Node; test: Node }
  | { type: "MemberExpression"; object: Node; property: Node; computed: boolean }
  | { type: "BinaryExpression"; operator: { value: string }; left: Node; right: Node }
  | { type: "UnaryExpression"; operator: { value: string }; argument: Node }
  | { type: "TestExpression"; operand: Node; negate: boolean; test: Node }
  | { type: "FilterExpression"; operand: Node; filter: Node }
  | { type: "CallExpression"; callee: Node; args: Node[] };

// The package's own declarations do not resolve under Node's rules for modules.
const { parse, tokenize } = library as {
  tokenize: (template: string, options: { trim_blocks: boolean }) => unknown;
  parse: (tokens: unknown) => { body: Node[] };
};

class Unknowable extends Error {}

function unsupported(what = "Jinja"): never {
  throw new Unknowable(`uses ${what} that only Ansible can evaluate`);
}

function known<T>(value: T): T {
  const why = whyUnknown(value);
  if (why) throw new Unknowable(why);
  return value;
}

const nameOf = (node: Node): string => (node.type === "Identifier" ? node.value : unsupported());
const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : unsupported());

function isTrue(value: unknown): boolean {
  return typeof known(value) === "object" && value ? Object.keys(value).length > 0 : Boolean(value);
}

function textOf(value: unknown): string {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value === null) return "";
  return typeof value === "string" || typeof value === "number" ? String(value) : unsupported();
}

const FILTERS = new Map<string, (value: unknown, ...args: unknown[]) => unknown>([
  ["bool", (value) => bool.safeParse(known(value)).data ?? false],
  ["string", textOf],
  ["trim", (value) => textOf(value).trim()],
  ["lower", (value) => textOf(known(value)).toLowerCase()],
  ["length", (value) => (typeof value === "string" ? known(value) : listIn(value)).length],
  ["upper", (value) => textOf(known(value)).toUpperCase()],
  ["replace", (value, old, fresh) => textOf(known(value)).replaceAll(textOf(known(old)), () => textOf(fresh))],
  ["split", (value, glue) => textOf(known(value)).split(textOf(known(glue)))],
  ["ternary", (value, yes, no) => (isTrue(value) ? yes : no)],
  ["ipwrap", (value) => (isIPv6(textOf(value)) ? `[${textOf(value)}]` : value)],
  ["list", listIn],
  ["last", (value) => listIn(value).at(-1)],
  ["first", (value) => listIn(value)[0]],
  ["join", (value, glue = "") => listIn(value).map(textOf).join(textOf(glue))],
]);

function operate(operator: string, left: unknown, right: unknown): unknown {
  if (operator === "~" || (operator === "+" && typeof left === "string")) return textOf(left) + textOf(right);
  if (operator === "+" && Array.isArray(left)) return [...listIn(left), ...listIn(right)];
  const [a, b] = known([left, right]);
  if (operator === "==" || operator === "!=") return isDeepStrictEqual(a, b) === (operator === "==");
  if (operator === "in" || operator === "not in") return listIn(b).includes(a) === (operator === "in");
  if (typeof a !== "number" || typeof b !== "number") return unsupported();
  return { "+": a + b, "-": a - b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b }[operator] ?? unsupported();
}

function member(holder: unknown, key: unknown): unknown {
  if (typeof holder === "function") return (holder as Scope)(textOf(key));
  if (Array.isArray(holder) && typeof key === "number") return holder.at(key);
  if (isMap(holder)) return Object.hasOwn(holder, textOf(known(key))) ? holder[textOf(key)] : undefined;
  return known(holder) === undefined ? undefined : unsupported();
}

const CONSTANTS = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ["none", null],
]);

function evaluate(node: Node, scope: Scope): unknown {
  const need = (inner: Node): unknown => required(inner, scope);
  switch (node.type) {
    case "Comment":
      return "";
    case "StringLiteral":
    case "IntegerLiteral":
      return node.value;
    case "ArrayLiteral":
      return node.value.map(need);
    case "Identifier":
      return CONSTANTS.has(node.value.toLowerCase()) ? CONSTANTS.get(node.value.toLowerCase()) : scope(node.value);
    case "If":
      return render(isTrue(need(node.test)) ? node.body : node.alternate, scope);
    case "Ternary":
      return evaluate(isTrue(need(node.condition)) ? node.trueExpr : node.falseExpr, scope);
    case "SelectExpression":
      return isTrue(need(node.test)) ? need(node.lhs) : "";
    case "MemberExpression":
      return member(evaluate(node.object, scope), node.computed ? need(node.property) : nameOf(node.property));
    case "UnaryExpression":
      return node.operator.value === "not" ? !isTrue(need(node.argument)) : unsupported();
    case "BinaryExpression": {
      const [operator, left] = [node.operator.value, need(node.left)];
      if (operator !== "and" && operator !== "or") return operate(operator, left, need(node.right));
      return isTrue(left) === (operator === "or") ? left : need(node.right);
    }
    case "TestExpression": {
      const test = nameOf(node.test);
      if (test !== "defined" && test !== "undefined") return unsupported(`a test, ${test},`);
      return ((evaluate(node.operand, scope) !== undefined) === (test === "defined")) !== node.negate;
    }
    case "FilterExpression": {
      const { callee, args } = node.filter.type === "CallExpression" ? node.filter : { callee: node.filter, args: [] };
      const name = nameOf(callee);
      if (name !== "default" && name !== "d") {
        return (FILTERS.get(name) ?? unsupported(`a filter, ${name},`))(need(node.operand), ...args.map(need));
      }
      const [value, [fallback, alsoIfEmpty]] = [evaluate(node.operand, scope), args];
      const isMissing = value === undefined || (alsoIfEmpty && isTrue(need(alsoIfEmpty)) && !isTrue(value));
      return isMissing ? (fallback ? evaluate(fallback, scope) : "") : value;
    }
    default:
      return unsupported(node.type === "CallExpression" ? "a lookup or a function" : undefined);
  }
}

function required(node: Node, scope: Scope): unknown {
  const value = evaluate(node, scope);
  if (typeof value === "function")
    throw new Unknowable("depends on a fact of the machine, or on all of groups or hostvars");
  if (value !== undefined) return value;
  throw new Unknowable(
    `needs ${node.type === "Identifier" ? node.value : "a value"}, which the inventory does not set`,
  );
}

function orUnknown<T>(work: () => T): T | string {
  try {
    return work();
  } catch (error) {
    return unknown(error instanceof Unknowable ? error.message : "uses Jinja that only Ansible can evaluate");
  }
}

function render(nodes: Node[], scope: Scope): string {
  return nodes.map((node) => orUnknown(() => textOf(required(node, scope)))).join("");
}

/** The collection before a filter's name, which the parser does not take. */
const COLLECTION = /\|\s*ansible\.(builtin|utils|netcommon)\./g;

/** As in Ansible, a template that is one expression keeps that expression's type. */
export function renderTemplate(template: string, scope: Scope): unknown {
  if (!/\{[{%#]/.test(template)) return template;
  return orUnknown(() => {
    const nodes = parse(tokenize(template.replace(COLLECTION, "| "), { trim_blocks: true })).body;
    return nodes.length === 1 && nodes[0] ? required(nodes[0], scope) : render(nodes, scope);
  });
}
