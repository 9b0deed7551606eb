#!/usr/bin/env node
// Goes first on PATH as `ssh`. It runs the real one, and asks the test before it passes on each round trip.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import process from "node:process";

const args = process.argv.slice(2);
const host = args[args.indexOf("--") + 1];
const env = { ...process.env, PATH: process.env.PATH.replaceAll(process.env.SSH_TAP_FOLDER, "/nonexistent") };
const logsIn = !args.includes("-G");
const ssh = spawn("ssh", args, { env, stdio: logsIn ? ["pipe", "pipe", "inherit"] : "inherit" });
ssh.on("close", (status) => process.stdout.write("", () => process.exit(status ?? 255)));
process.on("SIGTERM", () => ssh.kill());

if (logsIn) {
  // The test cuts the link by hanging up.
  const test = connect(`${process.env.SSH_TAP_FOLDER}/socket`)
    .on("error", () => undefined)
    .on("close", () => ssh.kill("SIGKILL"));
  let answered = true;
  ssh.stdin.on("error", () => undefined);
  process.stdout.on("error", () => ssh.stdout.destroy());
  ssh.stdout.on("data", () => (answered = true)).pipe(process.stdout);

  for await (const chunk of process.stdin) {
    if (answered) {
      test.write(`${JSON.stringify({ host, request: chunk.toString("latin1", 0, 4000) })}\n`);
      await once(test, "data").catch(() => undefined);
      answered = false;
    }
    await new Promise((written) => ssh.stdin.write(chunk, written));
  }
  ssh.stdin.end();
}
