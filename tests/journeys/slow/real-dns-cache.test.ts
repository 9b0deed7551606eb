import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, eachNode, expectRestored, get, snapshots, succeeds } from "../support/cluster";
import { coreDnsBinary, GATEWAY, loadPlaceholderImage, PLACEHOLDER, workload } from "../support/placeholders";
import { loadImages, withAddons } from "../support/real-addons";

const IMAGE = "node-cache.tar";
const [CACHE, FIRST, SECOND, OWN_SERVER] = ["169.254.25.10", "10.43.0.10", "10.43.0.11", "10.99.0.53"];
const [FROM_UPSTREAM, FROM_OWN_SERVER, REDIRECTED] = ["203.0.113.1", "203.0.113.2", "192.0.2.80"];
const patiently = { timeout: 90_000 };

/** A server that gives one answer for every name, which shows who was asked. */
const outsider = (address: string, answer: string) => `.:53 {
  bind ${address}
  template IN A {
    answer "{{ .Name }} 1 IN A ${answer}"
  }
  template ANY ANY {
    rcode NOERROR
  }
}
`;

// A container's kernel may have no dummy links. The cache takes a link of any type that has the name, and deletes it as it ends.
const SUPPLY_LINK = `ip link add probe type dummy 2>/dev/null && exec ip link delete probe
  systemd-run --quiet --unit supply-link sh -c 'while sleep 0.2; do
    [ -e /sys/class/net/nodelocaldns ] || ip link add nodelocaldns type bridge; done'`;

withAddons([IMAGE], () => {
  journey("NodeLocal DNSCache itself", { servers: 1, agents: 1, freshStack: true }, (lab) => {
    const onAll = (script: string) => eachNode(lab.nodes, (node) => lab.exec(node, script));
    const stopSupplyingLink = () => onAll("systemctl stop supply-link || true");
    const traces = () => onAll(`ip -o link | grep nodelocaldns; iptables-save | grep -F ${CACHE}; true`);
    let before;

    async function inClients(script: string) {
      const { items } = await get(lab, "pods", "-l", "app=client");
      expect(items).toHaveLength(lab.nodes.length);
      return Promise.all<string>(
        items.map(({ metadata }) => lab.kubectl("exec", metadata.name, "--", "sh", "-c", script)),
      );
    }

    /** From a pod on each node, by the nameserver that the kubelet gave it. */
    async function expectAnswers(nameserver: string, cluster: string) {
      const names = "kubernetes.default.svc.cluster.local example.org a.shop.test git.corp.test";
      const ask = `grep ^nameserver /etc/resolv.conf; for name in ${names}; do nslookup -type=a $name.; done`;
      const expected = [nameserver, cluster, FROM_UPSTREAM, REDIRECTED, FROM_OWN_SERVER];
      await eventually(async () => {
        for (const said of await inClients(ask))
          expect(said.match(/(?<=^(nameserver|Address:) )[\d.]+$/gm)).toEqual(expected);
      }, patiently);
    }

    async function expectForwardedTo(...servers: string[]) {
      const ask = "for n in $(seq 20); do nslookup -type=a absent$n-$RANDOM.svc.cluster.local. >/dev/null; done";
      await eventually(async () => {
        for (const metrics of await inClients(`${ask}; wget -qO- ${CACHE}:9253/metrics`)) {
          const answered = metrics
            .split("\n")
            .filter((line) => line.startsWith("coredns_proxy_request_duration_seconds_count"));
          for (const server of servers) expect(answered.join("\n")).toContain(`to="${server}:53"`);
        }
      }, patiently);
    }

    test("mode coredns", async () => {
      await loadImages(lab, IMAGE);
      for (const node of lab.nodes) await loadPlaceholderImage(lab, node, { coreDns: true });
      before = await snapshots(lab);
      await onAll(SUPPLY_LINK);
      await succeeds(lab.run("ip", "address", "add", `${OWN_SERVER}/32`, "dev", "lo"));
      await writeFile(
        join(lab.scratch, "Corefile"),
        outsider(GATEWAY, FROM_UPSTREAM) + outsider(OWN_SERVER, FROM_OWN_SERVER),
      );
      lab.spawn(await coreDnsBinary(lab), "-conf", join(lab.scratch, "Corefile"));
      await lab.configure((config) => {
        const custom = { redirects: { "shop.test": REDIRECTED }, zones: { "corp.test": OWN_SERVER } };
        config.dns = { nodeLocal: { timeout: 90 }, upstreams: GATEWAY, ...custom };
        config.addons.manifests = { client: { objects: workload("DaemonSet", "client") } };
      });
      await lab.up();
      await expectAnswers(CACHE, "10.43.0.1");
      await expectForwardedTo(FIRST);
    });

    test("lookups go on working once the cache has exempted them from connection tracking", async () => {
      // It adds its rules a minute after it starts.
      await eventually(async () => {
        for (const found of Object.values(await traces())) expect(found).toMatch(/PREROUTING .* -j NOTRACK/);
      }, patiently);
      await expectAnswers(CACHE, "10.43.0.1");
      expect(await succeeds(cli(lab, "verify"))).toMatch(/passed +cluster-dns.*\npassed +upstream-dns/);
    });

    test("mode dual", async () => {
      await lab.configure(({ dns }) => Object.assign(dns, { mode: "dual", second: { image: PLACEHOLDER } }));
      await lab.up();
      await expectAnswers(CACHE, "10.43.0.1");
      await expectForwardedTo(FIRST, SECOND);
    });

    test("mode manual", async () => {
      await lab.configure(({ dns }) => Object.assign(dns, { mode: "manual", servers: OWN_SERVER, second: undefined }));
      await lab.up();
      await expectAnswers(CACHE, FROM_OWN_SERVER);
    });

    test("mode none, which has no cache, leaves neither its link nor its rules", async () => {
      await stopSupplyingLink();
      await lab.configure((config) => (config.dns = { mode: "none", upstreams: GATEWAY }));
      await lab.up();
      for (const said of await inClients("nslookup -type=a example.org.")) expect(said).toContain(FROM_UPSTREAM);
      await eventually(async () => expect(await traces()).toEqual({ server1: "", agent1: "" }), { timeout: 20_000 });
    });

    test("destroy", async () => {
      await lab.destroy();
      await expectRestored(lab, before);
    });
  });
});
