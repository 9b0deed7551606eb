// probe.mjs KUBECONFIG NODE_PORT ADDRESS...: reads and writes through the servers until it is stopped, one JSON line a
// round. Unless the port is 0, it also fetches a page there.
import console from "node:console";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { request } from "node:https";
import process from "node:process";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const [kubeconfig, nodePort, ...servers] = process.argv.slice(2);
const field = (name) =>
  Buffer.from(new RegExp(`${name}-data: (\\S+)`).exec(readFileSync(kubeconfig, "utf8"))[1], "base64");
const tls = { ca: field("certificate-authority"), cert: field("client-certificate"), key: field("client-key") };

let failures = [];

/** The answer's body, or nothing for any failure. */
function call(host, path, body) {
  const options = { ...tls, host, port: 6443, path, method: body ? "POST" : "GET", timeout: 15_000 };
  return new Promise((done) => {
    const fail = (why) => done(void failures.push(`${host}: ${String(why).slice(0, 200)}`));
    const sent = request({ ...options, headers: { "content-type": "application/json" } }, (answer) =>
      text(answer).then((said) => (answer.statusCode < 300 ? done(said) : fail(said)), fail),
    );
    sent.on("error", fail).on("timeout", () => sent.destroy());
    sent.end(body && JSON.stringify(body));
  });
}

/** On a new connection each time, so that the Service chooses a pod anew. */
function fetchPage(host) {
  return new Promise((done) => {
    const fail = (why) => done(void failures.push(`${host}:${nodePort}: ${why}`));
    const sent = get({ host, port: nodePort, agent: false, timeout: 5000 }, (answer) => text(answer).then(done, fail));
    sent.on("error", fail).on("timeout", () => sent.destroy());
  });
}

for (let round = 0; ; round++) {
  failures = [];
  const pages = Promise.all(nodePort === "0" ? [] : servers.map(fetchPage));
  // This read goes through etcd's leader, so a server that has lost touch with it does not answer.
  const answers = await Promise.all(
    servers.map((host) => call(host, "/apis/apps/v1/namespaces/default/deployments/web")),
  );
  const live = servers.filter((_, index) => answers[index]);
  const name = `probe-${round}`;
  const written =
    live.length > 0 &&
    (await call(live[round % live.length], "/api/v1/namespaces/default/configmaps", { metadata: { name } }));
  const available = answers.filter(Boolean).map((answer) => JSON.parse(answer).status.availableReplicas ?? 0);
  console.log(
    JSON.stringify({
      answering: live.length,
      available: Math.min(...available),
      written: written ? name : undefined,
      served: (await pages).filter((page) => page === "served\n").length,
      failures,
    }),
  );
  await sleep(400);
}
