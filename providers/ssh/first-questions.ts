// What nearly every run reads from a machine first. It travels with the facts, which saves a round trip.
import type { Connection, Result } from "./connection";
import type { Machine } from "./machine";
import type { Script } from "./shell";

const SECONDS = 60;

const questions: { step: string; script: Script; answers: WeakMap<Connection, Result> }[] = [];

/** Gives a function that runs the script. Its first call for a connection takes the answer from just after the login. */
export function firstQuestion(step: string, script: Script): (machine: Machine) => Promise<string> {
  const answers = new WeakMap<Connection, Result>();
  questions.push({ step, script, answers });
  return async (machine) => {
    const early = answers.get(machine.connection);
    answers.delete(machine.connection);
    return machine.outputOf(step, early ?? (await machine.attempt(step, script)));
  };
}

export async function askFirstQuestions(connection: Connection): Promise<void> {
  await Promise.all(
    questions.map(async ({ step, script, answers }) =>
      answers.set(connection, await connection.run(step, script, SECONDS)),
    ),
  );
}
