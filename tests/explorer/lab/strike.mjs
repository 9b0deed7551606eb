// Node loads this first in each process of a run that has a fault. The names of steps do not travel over SSH, so it
// waits for its step in the process of the providers or the command. What it then does to the script, link, node or Pulumi is real.
import { Buffer } from "node:buffer";
import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import process from "node:process";
import { Visits } from "./visits.mjs";

const load = createRequire(import.meta.url);
const {
  how,
  node,
  step,
  skip,
  when = "before",
  container,
  lab,
  previewMark,
  struckMark,
} = JSON.parse(process.env.EXPLORER_FAULT);

const isCommand = process.argv[1]?.endsWith("cli/main.js");

const FAILED = { status: 1, stdout: "", stderr: "Input/output error" };

/** Runs a script under bash, which can count commands, and ends it with all its processes after so many. */
function cutShort(script, commands) {
  const counter = "/run/explorer-commands";
  const count = `case $BASH_COMMAND in "for "* | "case "*) ;; *) printf x >>${counter}; read -r sofar <${counter} || :
[ \${#sofar} -le ${commands} ] || kill -KILL 0 ;; esac`;
  const encoded = Buffer.from(`trap '${count}' DEBUG\n${script}`).toString("base64");
  return `: >${counter}; echo ${encoded} | base64 -d >${counter}.sh; setsid --wait bash --posix -eT ${counter}.sh`;
}

function strike(shell, name) {
  writeFileSync(struckMark, "");
  if (how === "error") return FAILED;
  if (how === "kill") {
    process.kill(isCommand ? process.pid : process.ppid, "SIGKILL");
    process.exit(1);
  }
  if (how === "power-cut") execFileSync(lab, ["stop", container], { stdio: "ignore" });
  shell.child.kill("SIGKILL");
  return new Promise((closed) => shell.child.once("close", closed)).then(() => shell.run(name, ":", 60));
}

function lieInWait() {
  const { prototype } = load("../../../dist/providers/ssh/root-shell.js").RootShell;
  const waits = load("../../../dist/providers/common/wait.js");
  const visits = new Visits();
  waits.waitUntil = visits.watch(waits.waitUntil);
  let isArmed = true;
  for (const method of ["run", "upload"]) {
    const send = prototype[method];
    prototype[method] = async function (name, what, ...rest) {
      const isDue = isArmed && this.isOpen && this.name === node && name === step && visits.count(node, name) === skip;
      if (!isDue) return send.call(this, name, what, ...rest);
      isArmed = false;
      // The scripts that were sent earlier get to their end first.
      await this.run("waiting for earlier scripts", ":", 600);
      // An upload counts as two commands, and is not cut in half here.
      if (method === "upload" && (when === "after" || when >= 2)) await send.call(this, name, what, ...rest);
      if (method === "run" && when !== "before")
        await send.call(this, name, when === "after" ? what : cutShort(what, when), ...rest);
      return strike(this, name);
    };
  }
}

if (isCommand || /dynamic-provider|pulumi-resource-pulumi-nodejs/.test(process.argv[1] ?? "")) {
  // A preview has a providers' process of its own, which comes first.
  if (existsSync(previewMark)) rmSync(previewMark);
  else lieInWait();
}
