// The part of POSIX shell that the product writes. Anything else throws.
import { memoized } from "../memo";
import { NotModelled } from "./command";

export type Part =
  | { type: "text"; quoted: boolean; text: string }
  | { type: "parameter"; quoted: boolean; name: string; operator?: string; operand: Word }
  | { type: "output"; quoted: boolean; body: Node };
export type Word = Part[];

export interface Redirection {
  descriptor: number;
  operator: string;
  target: Word;
}

export type Node =
  | { type: "simple"; assignments: [string, Word][]; words: Word[]; redirections: Redirection[] }
  | { type: "redirected"; body: Node; redirections: Redirection[] }
  | { type: "list" | "pipeline"; items: Node[] }
  | { type: "&&" | "||"; left: Node; right: Node }
  | { type: "not" | "subshell"; body: Node }
  | { type: "if"; condition: Node; then: Node; otherwise?: Node }
  | { type: "while" | "until"; condition: Node; body: Node }
  | { type: "for"; name: string; words: Word[]; body: Node }
  | { type: "case"; subject: Word; branches: { patterns: Word[]; body: Node }[] }
  | { type: "function"; name: string; body: Node };

const BLANKS = /(?:[ \t]|\\\n)*(?:#[^\n]*)?/y;
const LINE_BREAKS = /(?:\s|\\\n|#[^\n]*)*/y;
const KEYWORD = /(?:if|then|elif|else|fi|for|in|while|until|do|done|case|esac|[{}!])(?=[\s;&|()<>]|$)/y;
const CLOSERS = new Set(["then", "elif", "else", "fi", "do", "done", "esac", "}"]);
const NAME = /[A-Za-z_]\w*/y;
const PARAMETER = /[A-Za-z_]\w*|[\d@*#?$]/y;
const PLAIN = /[^\s;&|()<>'"\\$`]+/y;
const PLAIN_IN_BRACES = /[^}'"\\$`]+/y;

class Parser {
  #at = 0;

  constructor(private readonly source: string) {}

  script(): Node {
    const list = this.#list();
    return this.#at < this.source.length ? this.#refuse() : list;
  }

  #refuse(): never {
    throw new NotModelled(`the shell syntax at ${JSON.stringify(this.source.slice(this.#at, this.#at + 40))}`);
  }

  #peek(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    return pattern.test(this.source) ? this.source.slice(this.#at, pattern.lastIndex) : undefined;
  }

  #take(pattern: RegExp): string | undefined {
    const text = this.#peek(pattern);
    this.#at += text?.length ?? 0;
    return text;
  }

  #token(pattern: RegExp): string | undefined {
    this.#take(BLANKS);
    return this.#take(pattern);
  }

  #keyword(word: string): boolean {
    this.#take(BLANKS);
    return this.#peek(KEYWORD) === word && this.#take(KEYWORD) !== undefined;
  }

  /** A list, and the keyword or parenthesis that closes it. */
  #until(closer: string): Node {
    const list = this.#list();
    return (closer === ")" ? this.#token(/\)/y) : this.#keyword(closer)) ? list : this.#refuse();
  }

  #list(): Node {
    const items: Node[] = [];
    do {
      this.#take(LINE_BREAKS);
      if (this.#peek(/$|\)|;;/y) !== undefined || CLOSERS.has(this.#peek(KEYWORD) ?? "")) break;
      items.push(this.#andOr());
    } while (this.#token(/;(?!;)|\n/y));
    return { type: "list", items };
  }

  #andOr(): Node {
    let left = this.#pipeline();
    for (let operator; (operator = this.#token(/&&|\|\|/y));) {
      this.#take(LINE_BREAKS);
      left = { type: operator as "&&" | "||", left, right: this.#pipeline() };
    }
    return left;
  }

  #pipeline(): Node {
    if (this.#keyword("!")) return { type: "not", body: this.#pipeline() };
    const first = this.#command();
    const items = [first];
    while (this.#token(/\|(?!\|)/y)) {
      this.#take(LINE_BREAKS);
      items.push(this.#command());
    }
    return items.length > 1 ? { type: "pipeline", items } : first;
  }

  #command(): Node {
    const body = this.#compound();
    if (!body) return this.#simple();
    const redirections: Redirection[] = [];
    for (let next; (next = this.#redirection());) redirections.push(next);
    return redirections.length > 0 ? { type: "redirected", body, redirections } : body;
  }

  #compound(): Node | undefined {
    if (this.#token(/\(/y)) return { type: "subshell", body: this.#until(")") };
    const header = this.#take(/\w+\(\)\s*/y);
    if (header) return { type: "function", name: header.replace(/\(.*/s, ""), body: this.#command() };
    const keyword = this.#take(KEYWORD);
    switch (keyword) {
      case undefined:
        return undefined;
      case "{":
        return this.#until("}");
      case "if":
        return this.#if();
      case "while":
      case "until":
        return { type: keyword, condition: this.#until("do"), body: this.#until("done") };
      case "for":
        return this.#for();
      case "case":
        return this.#case();
      default:
        return this.#refuse();
    }
  }

  #if(): Node {
    const [condition, then] = [this.#until("then"), this.#list()];
    if (this.#keyword("elif")) return { type: "if", condition, then, otherwise: this.#if() };
    if (this.#keyword("else")) return { type: "if", condition, then, otherwise: this.#until("fi") };
    return this.#keyword("fi") ? { type: "if", condition, then } : this.#refuse();
  }

  #for(): Node {
    const name = this.#token(NAME);
    if (!name || !this.#keyword("in")) return this.#refuse();
    const words: Word[] = [];
    for (let word; (word = this.#nextWord());) words.push(word);
    this.#token(/[;\n]\s*/y);
    return this.#keyword("do") ? { type: "for", name, words, body: this.#until("done") } : this.#refuse();
  }

  #case(): Node {
    const subject = this.#nextWord();
    if (!subject || !this.#keyword("in")) return this.#refuse();
    const branches = [];
    for (this.#take(LINE_BREAKS); !this.#keyword("esac"); this.#take(LINE_BREAKS)) {
      const patterns: Word[] = [];
      do patterns.push(this.#nextWord() ?? this.#refuse());
      while (this.#token(/\|/y));
      if (!this.#token(/\)/y)) this.#refuse();
      branches.push({ patterns, body: this.#list() });
      this.#token(/;;/y);
    }
    return { type: "case", subject, branches };
  }

  #simple(): Node {
    const node: Node = { type: "simple", assignments: [], words: [], redirections: [] };
    const start = this.#at;
    for (;;) {
      const redirection = this.#redirection();
      if (redirection) {
        node.redirections.push(redirection);
        continue;
      }
      const assigned = node.words.length === 0 ? this.#take(/[A-Za-z_]\w*=/y) : undefined;
      const word = this.#word(PLAIN);
      if (assigned) node.assignments.push([assigned.slice(0, -1), word]);
      else if (word.length > 0) node.words.push(word);
      else return this.#at === start ? this.#refuse() : node;
    }
  }

  #redirection(): Redirection | undefined {
    const text = this.#token(/\d?(?:>>|[<>]&?)/y);
    if (!text) return undefined;
    const operator = text.replace(/^\d/, "");
    const descriptor = text === operator ? Number(operator.startsWith(">")) : Number(text[0]);
    return { descriptor, operator, target: this.#nextWord() ?? this.#refuse() };
  }

  #nextWord(): Word | undefined {
    this.#take(BLANKS);
    const word = this.#word(PLAIN);
    return word.length > 0 ? word : undefined;
  }

  #word(plain: RegExp): Word {
    const parts: Word = [];
    for (let text; ;) {
      if ((text = this.#take(plain))) parts.push({ type: "text", quoted: false, text });
      else if ((text = this.#take(/'[^']*'/y))) parts.push({ type: "text", quoted: true, text: text.slice(1, -1) });
      else if ((text = this.#take(/\\[^\n]/y))) parts.push({ type: "text", quoted: true, text: text.slice(1) });
      else if (this.#take(/"/y)) parts.push(...this.#doubleQuoted());
      else if (this.#take(/\$/y)) parts.push(this.#dollar(false));
      else return parts;
    }
  }

  #doubleQuoted(): Word {
    const parts: Word = [];
    for (let text; !this.#take(/"/y);) {
      if (this.#take(/\$/y)) parts.push(this.#dollar(true));
      else if ((text = this.#take(/\\["\\$`]/y))) parts.push({ type: "text", quoted: true, text: text.slice(1) });
      else parts.push({ type: "text", quoted: true, text: this.#take(/[^"\\$`]+|\\(?!\n)/y) ?? this.#refuse() });
    }
    return parts.length > 0 ? parts : [{ type: "text", quoted: true, text: "" }];
  }

  #dollar(quoted: boolean): Part {
    if (this.#peek(/\(\(|[!-]/y)) return this.#refuse();
    if (this.#take(/\(/y)) return { type: "output", quoted, body: this.#until(")") };
    const braced = this.#take(/\{/y);
    const name = this.#take(PARAMETER);
    if (!braced) return name ? { type: "parameter", quoted, name, operand: [] } : { type: "text", quoted, text: "$" };
    const operator = this.#take(/%%?|##?|:-/y);
    const operand = operator ? this.#word(PLAIN_IN_BRACES) : [];
    return name && this.#take(/\}/y) ? { type: "parameter", quoted, name, operator, operand } : this.#refuse();
  }
}

const parseAnew = (source: string): Node => new Parser(source).script();
const parseOnce = memoized(3000, parseAnew);

/** A long script carries a ledger or a file, and seldom comes again. */
export const parse = (source: string): Node => (source.length > 2000 ? parseAnew : parseOnce)(source);
