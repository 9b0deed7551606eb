// BIRD on the lab's gateway, as the router that nodes announce addresses to. It ends with the lab.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { eventually, type Lab } from "../../lab/harness";
import { GATEWAY } from "./placeholders";
import { installServers } from "./servers";

export const ROUTER = { address: GATEWAY, asn: 64500 };
export const CLUSTER_ASN = 64501;

const session = (address: string, index: number) => `protocol bgp node${index} {
  local ${GATEWAY} as ${ROUTER.asn}; neighbor ${address} as ${CLUSTER_ASN}; passive; error wait time 1, 2;
  ipv4 { import all; export none; };
}`;

export async function startRouter(lab: Lab) {
  const root = join(installServers(), "servers");
  const addresses = await Promise.all(lab.nodes.map((node) => lab.address(node)));
  const config = [
    `router id ${GATEWAY}; log stderr all;`,
    "protocol device {}",
    "protocol kernel { merge paths; ipv4 { export all; }; }",
    ...addresses.map(session),
  ];
  const [file, socket] = ["bird.conf", "bird.ctl"].map((name) => join(lab.scratch, name));
  await writeFile(file, config.join("\n"));
  const env = { LD_LIBRARY_PATH: join(root, "usr/lib/x86_64-linux-gnu") };
  const bird = lab.spawn(join(root, "usr/sbin/bird"), "-f", "-c", file, "-s", socket, { env });
  await eventually(() => expect(bird.output()).toContain("Started"), { timeout: 10_000 });
}

/** The nodes through which the gateway routes this address. */
export async function nextHops(lab: Lab, address: string) {
  const { stdout } = await lab.run("ip", "route", "show", `${address}/32`);
  return [...stdout.matchAll(/via (\S+)/g)].map(([, hop]) => hop).sort();
}
