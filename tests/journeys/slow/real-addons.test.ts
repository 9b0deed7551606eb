import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { eachNode, readyNodes } from "../support/cluster";
import { object, workload } from "../support/placeholders";
import { addonFile, loadImages, withAddons } from "../support/real-addons";
import { CLUSTER_ASN, nextHops, ROUTER, startRouter } from "../support/router";

const IMAGES = ["kube-vip.tar", "controller.tar", "speaker.tar"];
const VIP = "10.99.0.100";
const POOLS = { near: "10.99.0.200", far: "198.51.100.200" };
const patiently = { timeout: 120_000 };

const serve = ["sh", "-c", "echo served >/tmp/index.html && exec httpd -f -p 8080 -h /tmp"];
const service = (pool: string) => ({
  ...object("v1", "Service", pool, "default"),
  metadata: { name: pool, namespace: "default", annotations: { "metallb.io/address-pool": pool } },
  spec: { type: "LoadBalancer", selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] },
});

withAddons([...IMAGES, "metallb"], () => {
  journey("kube-vip and MetalLB themselves", { servers: 3 }, (lab) => {
    const { olderPatch, current } = lab.versions;
    const fetchFrom = async (url) => (await lab.run("curl", "-ks", "-m", "2", "--noproxy", "*", url)).stdout.trim();
    const addresses = (nodes) => Promise.all(nodes.map((node) => lab.address(node)));
    const allAreBack = () => eventually(async () => expect(await readyNodes(lab)).toEqual(lab.nodes), patiently);

    async function holders(nodes = lab.nodes) {
      const held = await eachNode(nodes, (node) => lab.exec(node, `ip -o address show to ${VIP}`));
      return nodes.filter((node) => held[node] !== "");
    }

    /** Reports the longest time for which the address did not answer during `work`. */
    async function measuringOutage(what, address, work) {
      const poll = `while :; do curl -ksfo /dev/null -m 1 --noproxy '*' "$0" && date +%s.%N; sleep 0.3; done`;
      const client = lab.spawn("sh", "-c", poll, `https://${address}:6443/ping`);
      await eventually(() => expect(client.output()).not.toBe(""));
      await work();
      const earlier = client.output();
      await eventually(() => expect(client.output()).not.toBe(earlier), patiently);
      const times = (await client.stop()).stdout.trim().split("\n").map(Number);
      const longest = Math.max(...times.slice(1).map((time, index) => time - times[index]));
      console.log(`${what}: ${address} did not answer for ${longest.toFixed(1)} s`);
    }

    async function expectMove(what, strike) {
      const [holder] = await holders();
      const others = lab.nodes.filter((node) => node !== holder);
      await measuringOutage(what, VIP, async () => {
        await strike(holder);
        await eventually(async () => expect(await holders(others)).toHaveLength(1), patiently);
      });
      return holder;
    }

    test("the VIP answers, on one server", async () => {
      await startRouter(lab);
      await loadImages(lab, ...IMAGES);
      const pools = { near: POOLS.near, far: { addresses: POOLS.far, announce: "bgp" } };
      const peers = { router: { ...ROUTER, localAsn: CLUSTER_ASN } };
      await lab.configure((config) => {
        config.version = olderPatch;
        config.network = { vip: VIP, metallb: { chart: addonFile("metallb"), pools, peers, timeout: 180 } };
      });
      await lab.up();
      expect([await fetchFrom(`https://${VIP}:6443/ping`), (await holders()).length]).toEqual(["pong", 1]);
    });

    test("Services answer from outside the cluster, by ARP and by BGP", async () => {
      const items = [workload("Deployment", "web", "default", { command: serve }), service("near"), service("far")];
      await lab.kubectl("apply", "-f", "-", { stdin: JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
      for (const address of Object.values(POOLS))
        await eventually(async () => expect(await fetchFrom(`http://${address}/`), address).toBe("served"));
      const expected = await addresses(lab.nodes);
      await eventually(async () => expect(await nextHops(lab, POOLS.far)).toEqual(expected), patiently);
    });

    test("the VIP leaves a server whose k3s is stopped", async () => {
      const holder = await expectMove("k3s is stopped", (node) => lab.exec(node, "systemctl stop k3s"));
      expect(await holders()).not.toContain(holder);
      await lab.exec(holder, "systemctl start k3s");
      await allAreBack();
    });

    test("and one that loses power", async () => {
      await lab.start(await expectMove("power is lost", (node) => lab.stop(node)));
      await allAreBack();
    });

    test("it answers again after a crash, and after an upgrade", async () => {
      const [holder] = await holders();
      await measuringOutage("k3s crashes", VIP, async () => {
        await lab.exec(holder, "systemctl kill --kill-whom=main --signal=KILL k3s; sleep 20; systemctl start k3s");
      });
      await allAreBack();
      await lab.configure((config) => (config.version = current));
      await measuringOutage("k3s is upgraded", VIP, () => lab.up());
      await eventually(async () => expect(await holders()).toHaveLength(1), patiently);
    });

    test("with BGP, a server whose k3s is stopped withdraws its route", async () => {
      await lab.kubectl("delete", "service", "near", "far");
      // A router takes one session from each node.
      await lab.configure((config) => {
        Object.assign(config.network.metallb, { pools: { near: POOLS.near }, peers: {} });
      });
      await lab.up();
      await lab.configure(({ network }) => (network.vip = { address: VIP, bgp: { asn: CLUSTER_ASN, peers: ROUTER } }));
      await lab.up();
      const [all, others] = [await addresses(lab.nodes), await addresses(lab.nodes.slice(1))];
      await eventually(async () => expect(await nextHops(lab, VIP)).toEqual(all), patiently);
      await measuringOutage("k3s is stopped, with BGP", VIP, async () => {
        await lab.exec("server1", "systemctl stop k3s");
        await eventually(async () => expect(await nextHops(lab, VIP)).toEqual(others), patiently);
      });
    });
  });
});
