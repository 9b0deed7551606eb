// Uses the product's connection alone, inside the lab's network. Its input is a task, a login and a file's path.
import { createRequire } from "node:module";
import process from "node:process";
import { json } from "node:stream/consumers";

const load = createRequire(import.meta.url);
const { awaitMachine, connect, disconnectAll, withOwnConnection } = load("../../../dist/providers/ssh/pool.js");
const { emit, sh } = load("../../../dist/providers/ssh/shell.js");
const { task, ssh, file } = await json(process.stdin);
const node = { name: "node", ssh };

const tasks = {
  async transfer() {
    const machine = await connect(node);
    const ask = async (script) => (await machine.run("probing", script)).trim();
    await machine.upload("uploading", file, "/run/upload");
    const broadcast = sh`for terminal in /dev/pts/[0-9]*; do printf '\r\nBroadcast: lunch\r\n' >$terminal || :; done`;
    const [uploaded, inScript, downloaded, identity, failure] = await Promise.all([
      ask(sh`sha256sum </run/upload`),
      ask(sh`${emit("x".repeat(300_000))} | wc -c`),
      ask(sh`${broadcast}; head -c 3000000 /run/upload | base64`),
      ask(sh`echo "$(id -u) $SUDO_USER $(umask)"; [ ! -t 1 ]; ! (: </dev/tty) 2>/dev/null`),
      machine.attempt("failing", sh`printf 'a\r\né'; echo why >&2; exit 3`),
    ]);
    const { arrivedAt } = machine.connection;
    return { uploaded, inScript, downloaded: downloaded.replaceAll("\n", ""), identity, failure, arrivedAt };
  },

  async hangUp() {
    const machine = await connect(node);
    const working = machine.run(
      "working",
      sh`touch /run/begun; until [ -e /run/go-on ]; do sleep 0.1; done; touch /run/done`,
    );
    working.catch(() => undefined);
    // The script has begun by the time that a second login sees its mark.
    await withOwnConnection(machine, (own) => own.run("waiting", sh`until [ -e /run/begun ]; do sleep 0.1; done`));
    return {};
  },

  connect: () => connect(node).then(() => ({})),
  poll: () => awaitMachine(node, 13).then(() => ({})),
};

const result = await tasks[task]().catch((error) => ({ error: error.message }));
await disconnectAll();
process.stdout.write(JSON.stringify(result));
