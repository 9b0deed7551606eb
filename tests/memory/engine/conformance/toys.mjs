// A program of resources that do nothing but write down their provider's calls, in the file `TOY_CALLS`.
import * as pulumi from "@pulumi/pulumi";

/** Stored as text, so it can use nothing around it. `TOY_FAULT` is the call that fails, such as "update b". */
function provider() {
  const { process } = globalThis;
  const record = (method, { name, value }, detail = "") => {
    const { TOY_CALLS, TOY_FAULT } = process.env;
    process.getBuiltinModule("fs").appendFileSync(TOY_CALLS, `${method} ${name}${detail}\n`);
    const error = new Error(`${method} ${name} failed`);
    if (TOY_FAULT === `${method} ${name}`) throw error;
    const properties = { name, value, result: "half", __provider: `exports.handler=${provider}` };
    if (TOY_FAULT === `half ${method} ${name}`) throw Object.assign(error, { id: name, properties, reasons: ["half"] });
  };
  const outputs = (inputs) => ({ ...inputs, result: `${inputs.name}${inputs.value}` });
  const shown = (input) => (input?.startsWith("04da6b54") ? "unknown" : input);
  return {
    async check(olds, news) {
      record("check", news, `(${olds.value ?? ""}>${news.value}${"input" in news ? ` ${shown(news.input)}` : ""})`);
      return { inputs: news, failures: news.value < 0 ? [{ property: "value", reason: "is negative" }] : [] };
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
      return { id, props };
    },
    delete: async (_id, olds) => record("delete", olds, `(${olds.value})`),
  };
}

/** Each toy has a `value`, and may take the result of an earlier one, named by `from`. */
export function program(toys) {
  const made = {};
  for (const [name, { value, from, deletedWith, ...options }] of Object.entries(toys)) {
    const inputs = { name, value, input: made[from]?.result.apply(String), result: undefined };
    made[name] = new pulumi.CustomResource(
      "pulumi-nodejs:dynamic/toys:Toy",
      name,
      { ...inputs, __provider: `exports.handler=${provider}` },
      { ...options, deletedWith: made[deletedWith] },
    );
  }
}
