// vm-exec.mjs SOCKET PROGRAM ARGUMENT...: runs a command in the virtual machine through QEMU's guest agent.
// The agent does not stream: the input is read to its end first, and the output comes when the command has ended.
import { Buffer } from "node:buffer";
import { randomInt } from "node:crypto";
import { connect } from "node:net";
import process from "node:process";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const [socketPath, path, ...arg] = process.argv.slice(2);
const patience = 20_000;

// The agent serves one client at a time, so each request has its own connection and other commands get their turn.
async function ask(execute, parameters) {
  const id = randomInt(2 ** 31);
  const socket = connect(socketPath).setTimeout(patience, () => socket.destroy(new Error("the guest does not answer")));
  socket.write(JSON.stringify({ execute, arguments: parameters, id }) + "\n");
  try {
    // An answer that an earlier client gave up on may come first.
    for await (const line of createInterface({ input: socket })) {
      if (!line.includes(`"id": ${id}`)) continue;
      const answer = JSON.parse(line);
      if (answer.error) throw new Error(answer.error.desc);
      return answer.return;
    }
    throw new Error("the guest has gone");
  } finally {
    socket.destroy();
  }
}

async function run() {
  const input = process.stdin.isTTY ? Buffer.alloc(0) : await buffer(process.stdin);
  const stdin = input.length > 0 ? { "input-data": input.toString("base64") } : {};
  const { pid } = await ask("guest-exec", { path, arg, ...stdin, "capture-output": true });
  for (;;) {
    await sleep(100);
    const status = await ask("guest-exec-status", { pid });
    if (!status.exited) continue;
    process.stdout.write(Buffer.from(status["out-data"] ?? "", "base64"));
    process.stderr.write(Buffer.from(status["err-data"] ?? "", "base64"));
    if (status["out-truncated"]) throw new Error("the output is longer than the guest agent's 16 MiB");
    return status.exitcode ?? 128 + status.signal;
  }
}

process.exitCode = await run().catch((error) => {
  process.stderr.write(`error: ${error.message}\n`);
  return 1;
});
