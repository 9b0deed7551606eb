// One long-lived root shell on a machine. Requests are written without waiting and answered in order,
// so any number of them made together cost one round trip.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { promisify } from "node:util";
import type { Connection, Result } from "./connection";
import { Unreachable } from "./login-errors";
import type { Script } from "./shell";
import { sh } from "./shell";
import { defineFramed, unframe } from "./terminal";

interface Request {
  step: string;
  seconds: number;
  resolve: (result: Result) => void;
  reject: (error: Error) => void;
}

/** By itself, ssh would stay for as long as the machine is busy or silent. */
const openShells = new Set<RootShell>();
process.on("exit", () => openShells.forEach((shell) => shell.close()));

export class RootShell implements Connection {
  readonly #mark = randomBytes(12).toString("hex");
  /** What goes before each command that prints an answer. */
  readonly #sender: string[];
  readonly #pending: Request[] = [];
  #received: Buffer[] = [];
  #tail = "";
  #writing: Promise<unknown> = Promise.resolve();
  #deadline?: NodeJS.Timeout;
  #closed?: string;

  constructor(
    private readonly name: string,
    private readonly child: ChildProcessWithoutNullStreams,
    readonly hostKey: string,
    readonly arrivedAt: string,
    private readonly onTerminal = false,
  ) {
    this.#sender = onTerminal ? ["framed"] : [];
    openShells.add(this);
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stdin.on("error", () => this.close("the SSH connection was lost"));
    child.on("close", () => this.close("the SSH connection was lost"));
    // The status travels in-band, because ssh's own 255 is ambiguous. k3s is in /opt/bin where /usr is read-only.
    this.#write(sh`export LC_ALL=C PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH"
[ -w /usr/local ] && [ ! -e /opt/bin/k3s ] || PATH="$PATH:/opt/bin"
cd /; umask 022
answer() {
  { errors=$( (set -e; eval "$1") </dev/null 2>&1 >&3 3>&-); status=$?; } 3>&1
  printf '%s%s %s%s' ${`${this.#mark}:`} "$status" "$errors" ${`${this.#mark}.`}
}`);
    if (onTerminal) this.#write(defineFramed(`${this.#mark}<`, `${this.#mark}.`));
  }

  get isOpen(): boolean {
    return this.#closed === undefined;
  }

  run(step: string, script: Script, seconds: number): Promise<Result> {
    const request = sh`${[...this.#sender, "answer"]} ${script.toString()}`;
    const sent = this.#writing.then(() => [this.#send(step, request, seconds)] as const);
    return sent.then(([result]) => result);
  }

  /** Streams a local file to `path` through the shell's own input, so that no second connection or sudo is needed. */
  upload(step: string, source: string, path: string, seconds: number): Promise<Result> {
    const transfer = async (): Promise<Result> => {
      const { size } = await stat(source);
      // The first answer shows that the shell has read the whole request, and so will not take the file for script.
      // What cannot be written is drained for the same reason.
      const receive = sh`{ ${this.#sender} answer :; errors=$({ head -c ${size} || kill $$; } | { cat >${path} && exit; cat >/dev/null; exit 1; } 2>&1)
${this.#sender} printf '%s%s %s%s' ${`${this.#mark}:`} "$?" "$errors" ${`${this.#mark}.`}; }`;
      const [ready, done] = [this.#send(step, receive, seconds), this.#send(step, undefined, seconds)];
      const stream = ready.then(() => this.#stream(source));
      const [result] = await Promise.all([done, stream.catch(() => this.close("the upload was interrupted"))]);
      return result;
    };
    const result = this.#writing.then(transfer);
    this.#writing = result.catch(() => undefined);
    return result;
  }

  close(reason = "the SSH connection was closed"): void {
    this.#closed ??= reason;
    clearTimeout(this.#deadline);
    openShells.delete(this);
    this.child.kill();
    for (const { step, reject } of this.#pending.splice(0)) {
      reject(
        new Unreachable(
          `${this.name}: ${step}: ${this.#closed}. Run the command again; it continues where it stopped.`,
        ),
      );
    }
  }

  async #stream(source: string): Promise<void> {
    const write = promisify<Buffer, void>(this.child.stdin.write.bind(this.child.stdin));
    for await (const chunk of createReadStream(source)) await write(chunk as Buffer);
  }

  #write(script: Script): void {
    this.child.stdin.write(`${script.toString()}\n`);
  }

  #send(step: string, script: Script | undefined, seconds: number): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#pending.push({ step, seconds, resolve, reject });
      if (!this.isOpen) return this.close();
      if (script) this.#write(script);
      if (this.#pending.length === 1) this.#startDeadline();
    });
  }

  /** A request's time starts when the shell gets to it. */
  #startDeadline(): void {
    clearTimeout(this.#deadline);
    const [next] = this.#pending;
    if (next) this.#deadline = setTimeout(() => this.close(`no answer within ${next.seconds} s`), next.seconds * 1000);
  }

  #receive(chunk: Buffer): void {
    const end = `${this.#mark}.`;
    const recent = this.#tail + chunk.toString("latin1");
    this.#received.push(chunk);
    this.#tail = recent.slice(-end.length + 1);
    if (!recent.includes(end)) return;

    const answers = Buffer.concat(this.#received).toString("latin1").split(end);
    this.#received = [Buffer.from(answers.pop() ?? "", "latin1")];
    for (const answer of answers) {
      const bytes = this.onTerminal ? unframe(answer, `${this.#mark}<`) : Buffer.from(answer, "latin1");
      if (!bytes) return this.close("a message on the machine's terminal got into the answer");
      const [stdout = "", trailer = ""] = bytes.toString().replace(end, "").split(`${this.#mark}:`);
      this.#pending
        .shift()
        ?.resolve({ status: Number.parseInt(trailer), stdout, stderr: trailer.replace(/^\d+ /, "") });
    }
    this.#startDeadline();
  }
}
