// Which parts of a resource Pulumi encrypts. A dynamic provider sees no marks, so the engine has to guess them back.
import { isRpcSecret, specialSecretSig, specialSigKey } from "@pulumi/pulumi/runtime";
import type { Properties, Resource } from "./state";

/** `true` for a secret value; otherwise the marks of those parts that hold a secret. */
export type Marks = { [key: string]: Marks | true };

export interface Secrets {
  inputs: Marks;
  outputs: Marks;
}

const isObject = (value: unknown) => typeof value === "object" && value !== null;
const isMap = (value: unknown) => isObject(value) && !Array.isArray(value);
const isEmpty = (marks: Marks) => Object.keys(marks).length === 0;

/** Parts the SDK's form of properties into plain values and their marks. */
export function unwrapped(properties: Properties): { values: Properties; marks: Marks } {
  const values = Array.isArray(properties) ? [] : {};
  const marks: Marks = {};
  for (const [key, given] of Object.entries(properties)) {
    if (!isObject(given)) values[key] = given;
    else if (isRpcSecret(given)) {
      values[key] = unwrapped({ value: given.value }).values.value;
      marks[key] = true;
    } else {
      const inner = unwrapped(given);
      values[key] = inner.values;
      if (!isEmpty(inner.marks)) marks[key] = inner.marks;
    }
  }
  return { values, marks };
}

function withSecrets(values: Properties, marks: Marks, shown: (secret: unknown) => unknown): Properties {
  const result = Array.isArray(values) ? [...values] : { ...values };
  for (const [key, mark] of Object.entries(marks))
    if (key in values) result[key] = mark === true ? shown(values[key]) : withSecrets(values[key], mark, shown);
  return result;
}

/** The SDK's form. */
export const wrapped = (values: Properties, marks: Marks) =>
  withSecrets(values, marks, (value) => ({ [specialSigKey]: specialSecretSig, value }));

/** What can be read without the passphrase. */
export const inClear = (values: Properties, marks: Marks) => withSecrets(values, marks, () => "[secret]");

/** The marks of a provider's answer: a part is secret if the part of the same name that it was sent held a secret. */
export function marksByName(answer: Properties, sent: Properties, marks: Marks): Marks {
  const found: Marks = {};
  for (const [key, mark] of Object.entries(marks)) {
    if (!(key in answer)) continue;
    const inner =
      mark !== true && isMap(answer[key]) && isMap(sent[key]) ? marksByName(answer[key], sent[key], mark) : true;
    if (inner === true || !isEmpty(inner)) found[key] = inner;
  }
  return found;
}

/** The marks of what a provider has read. */
export function marksAfterRead(old: Resource, found: Pick<Resource, "inputs" | "outputs">): Secrets {
  const inputs = marksByName(found.inputs, old.inputs, old.secrets.inputs);
  const outputs = marksByName(found.outputs, old.outputs, old.secrets.outputs);
  return afterStep(found.outputs, { inputs, outputs }, old.additionalSecretOutputs);
}

/** After every step, an output also becomes secret if it is `named`, or if the whole input of its name is secret. */
export function afterStep(outputs: Properties, secrets: Secrets, named: string[]): Secrets {
  const keys = [...named, ...Object.keys(secrets.inputs).filter((key) => secrets.inputs[key] === true)];
  const marks = { ...secrets.outputs };
  for (const key of keys) if (key in outputs) marks[key] = true;
  return { inputs: secrets.inputs, outputs: marks };
}
