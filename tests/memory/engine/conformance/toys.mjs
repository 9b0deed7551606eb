// A program of resources that do nothing but write down their provider's calls, in the file `TOY_CALLS`.
import * as pulumi from "@pulumi/pulumi";

/** What a toy's `word` holds. A toy gives it back as `word`, `nested.word` or `list`, and as `echo` if it `echoes`. */
export const WORD = "swordfish";

/** Stored as text, so it can use nothing around it. `TOY_FAULT` is the call that fails, such as "update b". */
function provider() {
  const { process } = globalThis;
  const outputs = (inputs) => {
    const { name, value, word, echoes } = inputs;
    return { ...inputs, result: `${name}${value}`, ...(echoes && { echo: word }) };
  };
  const killEngine = () => process.kill(Number(process.env.TOY_ENGINE), "SIGKILL");
  const record = (method, properties, detail = "") => {
    const { TOY_CALLS, TOY_FAULT } = process.env;
    const call = `${method} ${properties.name}`;
    process.getBuiltinModule("fs").appendFileSync(TOY_CALLS, `${call}${detail}\n`);
    const error = new Error(`${call} failed`);
    if (TOY_FAULT === call) throw error;
    if (TOY_FAULT === `kill ${call}`) (globalThis.killToyEngine ?? killEngine)();
    const half = { id: properties.name, properties: { ...outputs(properties), result: "half" } };
    if (TOY_FAULT === `half ${call}`)
      throw Object.assign(error, half, { reasons: [`half ${properties.echoes ?? ""}`] });
  };
  const shown = (input) => (input?.startsWith("04da6b54") ? "unknown" : input);
  return {
    async check(olds, news) {
      const input = "input" in news ? ` ${shown(news.input)}` : "";
      const count = news.counts ? ` #${olds.count ?? 0}` : "";
      record("check", news, `(${olds.value ?? ""}>${news.value}${input}${count})`);
      const inputs = news.counts ? { ...news, count: (olds.count ?? 0) + 1 } : news;
      return { inputs, failures: news.value < 0 ? [{ property: "value", reason: "is negative" }] : [] };
    },
    async diff(_id, olds, news) {
      record("diff", news);
      const changes = olds.value !== news.value || olds.input !== news.input;
      return { changes, replaces: news.value - olds.value >= 10 ? ["value"] : [] };
    },
    async create(news) {
      record("create", news);
      return { id: news.name, outs: outputs(news) };
    },
    async update(_id, _olds, news) {
      record("update", news);
      return { outs: outputs(news) };
    },
    async read(id, props) {
      record("read", props);
      return { id, props, ...(props.readsInputs && { inputs: props }) };
    },
    delete: async (_id, olds) => record("delete", olds, `(${olds.value})`),
  };
}

const WORDS = {
  plain: () => ({ word: WORD }),
  secret: () => ({ word: pulumi.secret(WORD) }),
  nested: () => ({ nested: { word: pulumi.secret(WORD), beside: WORD } }),
  list: () => ({ list: [pulumi.secret(WORD), WORD] }),
};

/** A plain promise, which carries no dependency, of a path such as "a.urn". */
function promiseOf(made, path) {
  const [name, output] = path.split(".");
  return new Promise((resolve) => made[name][output].apply(() => resolve("over")));
}

/**
 * Each toy has a `value`. It may take the result of an earlier one, named by `from`, or its word, named by `wordFrom`,
 * or only wait for one with `after`. One that `counts` has its check raise a stored number that its diff ignores.
 * One that `throws` fails the program by a rejection that nothing handles.
 */
export function program(toys) {
  const made = {};
  for (const [name, toy] of Object.entries(toys)) {
    const { value, from, after, word, wordFrom, echoes, counts, readsInputs, deletedWith, throws, ...options } = toy;
    if (throws) void Promise.reject(new pulumi.RunError(name));
    const inputs = {
      ...{ name, value, echoes, counts, readsInputs, result: undefined },
      input: made[from]?.result.apply(String),
      wait: after && promiseOf(made, after),
      word: made[wordFrom]?.word,
      ...WORDS[word]?.(),
    };
    made[name] = new pulumi.CustomResource(
      "pulumi-nodejs:dynamic/toys:Toy",
      name,
      { ...inputs, __provider: `exports.handler=${provider}` },
      { ...options, deletedWith: made[deletedWith] },
    );
  }
  return made;
}
