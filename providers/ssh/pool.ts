// One connection for each machine, shared by every resource for the whole run.
import pLimit from "p-limit";
import pRetry from "p-retry";
import { Failure, messageOf, registerSecret, withHeartbeat } from "../common/report";
import { waitUntil } from "../common/wait";
import { FACTS_SCRIPT, parseFacts } from "./facts";
import { askFirstQuestions } from "./first-questions";
import { logIn } from "./log-in";
import { Dropped, HostKeyChanged, Unreachable } from "./login-errors";
import { Machine, stepFailure } from "./machine";
import { asOperator } from "./ssh-command";
import type { Login, Target } from "./target";
import { routeKey, secretsOf } from "./target";

type Reachable = Pick<Target, "name" | "ssh">;

/** sshd starts to drop connections when ten are logging in, and a bastion sees those of all nodes. */
const loggingIn = pLimit(8);
const machines = new Map<string, Promise<Machine>>();

/** A machine that did not answer is not asked again at once by each of its resources. */
const FAILURE_MEMORY_MS = 5000;

async function open(name: string, login: Login): Promise<Machine> {
  registerSecret(...secretsOf(login));
  const connection = await pRetry(() => loggingIn(() => withHeartbeat(name, () => "connecting", logIn(name, login))), {
    retries: 4,
    minTimeout: 250,
    randomize: true,
    shouldRetry: ({ error }) => error instanceof Dropped,
  });
  const step = "reading the machine's facts";
  const [result] = await Promise.all([connection.run(step, FACTS_SCRIPT, 60), askFirstQuestions(connection)]);
  if (result.status !== 0) {
    connection.close();
    throw stepFailure(name, step, result);
  }
  return new Machine(name, { ...login, hostKey: connection.hostKey }, connection, parseFacts(result.stdout));
}

/** Leaves the machine its name, for a hypervisor that may also be a node. */
export async function connectAsFound({ name, ssh }: Reachable): Promise<Machine> {
  const login = asOperator(ssh);
  const key = routeKey(login);
  const forget = (entry: Promise<Machine>): void => void (machines.get(key) === entry && machines.delete(key));
  const pooled = machines.get(key);
  if (!pooled) {
    const opening = open(name, login);
    machines.set(key, opening);
    opening.catch((error) =>
      error instanceof Unreachable ? setTimeout(() => forget(opening), FAILURE_MEMORY_MS).unref() : forget(opening),
    );
    return opening;
  }
  // A refusal may be due to the other caller's key or host key, and says nothing of ours.
  const machine = await pooled.catch((error) => (error instanceof Unreachable ? Promise.reject(error) : undefined));
  if (!machine?.connection.isOpen) {
    forget(pooled);
    return connectAsFound({ name, ssh });
  }
  if (!login.hostKey || login.hostKey === machine.connection.hostKey) return machine;
  // Either another of the machine's keys or another machine: only a login can tell.
  const checked = await open(name, login);
  checked.connection.close();
  return machine;
}

export async function connect(node: Reachable): Promise<Machine> {
  return Object.assign(await connectAsFound(node), { name: node.name });
}

/** A connection outside the pool, which its caller closes. */
export function connectApart({ name, ssh }: Reachable): Promise<Machine> {
  return open(name, asOperator(ssh));
}

/** Runs work that waits for long over a second connection, so that it holds up nothing else on the machine. */
export async function withOwnConnection<T>({ name, ssh }: Machine, work: (machine: Machine) => Promise<T>): Promise<T> {
  const machine = await open(name, ssh);
  return work(machine).finally(() => machine.connection.close());
}

/** Connects, or gives nothing when the machine is not there: it does not answer, or another one does. */
export function connectIfThere(node: Reachable): Promise<Machine | undefined> {
  return connect(node).catch((error: Error) =>
    error instanceof Unreachable || error instanceof HostKeyChanged ? undefined : Promise.reject(error),
  );
}

/** Waits for a machine that is starting. With `oldBootId`, it must have booted since. */
export async function awaitMachine(node: Reachable, seconds: number, oldBootId?: string): Promise<Machine> {
  await waitUntil({ node: node.name, what: "SSH", seconds }, async () => {
    try {
      const machine = await connect(node);
      if (machine.facts.bootId !== oldBootId) return undefined;
      machine.connection.close();
      return "it has not rebooted yet";
    } catch (error) {
      if (error instanceof HostKeyChanged || !(error instanceof Failure)) throw error;
      machines.delete(routeKey(asOperator(node.ssh)));
      return messageOf(error).split("\n").slice(1, -1).join("").trim() || messageOf(error);
    }
  });
  return connect(node);
}

export async function disconnectAll(): Promise<void> {
  for (const entry of await Promise.allSettled(machines.values())) {
    if (entry.status === "fulfilled") entry.value.connection.close();
  }
  machines.clear();
}
