import { Machine } from "../../../providers/ssh/machine";

const DEBIAN = {
  distributions: ["debian"],
  distributionVersion: "12",
  architecture: "x86_64",
  kernel: "6.1.0",
  machineId: "id",
};

/**
 * A machine that gives fixed answers: to a script that contains a key, its output or its exit status.
 * `survey` is the three lines of the survey: traits, commands and the version of iptables.
 */
export function recordedMachine({ survey = [], facts = {}, answers = {} }) {
  const all = Object.entries({ writableUsr: survey.join("\n"), "ledger.json": "", ...answers });
  const run = async (step, script) => {
    const [, answer] = all.find(([key]) => String(script).includes(key)) ?? [];
    if (answer === undefined) throw new Error(`No answer is recorded for ${step}: ${script}`);
    return typeof answer === "number"
      ? { status: answer, stdout: "", stderr: "" }
      : { status: 0, stdout: answer, stderr: "" };
  };
  return new Machine("node1", { host: "192.0.2.11" }, { run }, { ...DEBIAN, ...facts });
}

/** Items by id, without the directories above their files. */
export function wantsOf(items) {
  return Object.fromEntries(items.filter(({ kind }) => kind.name !== "directory").map(({ id, want }) => [id, want]));
}
