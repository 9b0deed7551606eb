import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { failedUp } from "../support/cluster";
import { BUSYBOX, coreDnsBinary, fieldOf, GATEWAY, loadPlaceholderImage } from "../support/placeholders";
import { PLACEHOLDER, workload } from "../support/placeholders";

const [CACHE, FIRST, SECOND, ZONE_SERVER] = ["169.254.25.10", "10.43.0.10", "10.43.0.11", "10.99.0.53"];
const timeout = 120;

/** A server that gives one answer for every name, which shows who was asked. */
const outsider = (address, answer) => `.:53 {
  bind ${address}
  template IN A {
    answer "{{ .Name }} 1 IN A ${answer}"
  }
  template ANY ANY {
    rcode NXDOMAIN
  }
}
`;

journey("DNS", { servers: 1 }, (lab) => {
  const inClient = (script) => lab.kubectl("exec", "deployment/client", "--", "sh", "-c", script);
  const nameserversIn = async (pod) =>
    (await lab.kubectl("exec", pod, "--", "cat", "/etc/resolv.conf")).match(/(?<=^nameserver ).*/gm);
  const ask = async (server, ...names) =>
    (await inClient(`for name in ${names.join(" ")}; do nslookup -type=a $name. ${server}; done`)).match(
      /(?<=^Address: )[\d.]+$/gm,
    );
  // A pod that was just replaced is listed for a moment longer.
  const addressOf = (label) =>
    eventually(async () => {
      const address = await fieldOf(lab, `pods -n kube-system -l ${label}`, ".items[*].status.podIP");
      expect(address).toMatch(/^[\d.]+$/);
      return address;
    });
  const pods = async () => ({
    [FIRST]: await addressOf("k8s-app=kube-dns"),
    [SECOND]: await addressOf("app.kubernetes.io/name=second-coredns"),
  });

  test("in mode dual a pod gets both CoreDNS addresses, and the kubelet the upstreams", async () => {
    await loadPlaceholderImage(lab, "server1", { coreDns: true });
    await lab.run("ip", "address", "add", `${ZONE_SERVER}/32`, "dev", "lo");
    await writeFile(
      join(lab.scratch, "Corefile"),
      outsider(GATEWAY, "203.0.113.1") + outsider(ZONE_SERVER, "203.0.113.2"),
    );
    lab.spawn(await coreDnsBinary(lab), "-conf", join(lab.scratch, "Corefile"));
    const hostResolvers = await lab.exec("server1", "cat /etc/resolv.conf || true");

    await lab.configure((config) => {
      // Without a drain, pods keep their nameserver through the kubelet's restart.
      config.upgrade = { drain: { enabled: false } };
      config.dns = { mode: "dual", second: { image: PLACEHOLDER, timeout }, upstreams: GATEWAY };
      config.addons = { manifests: { client: { objects: workload("Deployment", "client"), timeout } } };
    });
    await lab.up();

    expect(await nameserversIn("deployment/client")).toEqual([FIRST, SECOND]);
    expect(await lab.exec("server1", "cat /etc/rancher/k3s/resolv.conf")).toBe(`nameserver ${GATEWAY}\n`);
    expect(await lab.exec("server1", "cat /etc/resolv.conf || true")).toBe(hostResolvers);
  });

  test("the cache runs before the kubelet is pointed at it, and new pods then use it", async () => {
    await lab.configure(({ dns }) =>
      Object.assign(dns, {
        nodeLocal: { image: PLACEHOLDER, timeout },
        redirects: { "shop.test": "192.0.2.80" },
        zones: { "corp.test": ZONE_SERVER },
      }),
    );
    await lab.up();
    const cacheStarted = await fieldOf(lab, "daemonset node-local-dns -n kube-system", ".metadata.creationTimestamp");
    const reconfigured = await lab.exec("server1", "stat -c %Y /etc/rancher/k3s/config.yaml");
    expect(Date.parse(cacheStarted) / 1000).toBeLessThanOrEqual(Number(reconfigured));

    await lab.kubectl("rollout", "restart", "deployment/client");
    await lab.kubectl("run", "bare", `--image=${BUSYBOX}`, "--", "sleep", "86400");
    await eventually(async () => expect(await nameserversIn("deployment/client")).toEqual([CACHE]));
    await eventually(async () => expect(await nameserversIn("bare")).toEqual([CACHE]));
  });

  test("every Corefile sends redirects, zones and other names where they belong", async () => {
    for (const server of [CACHE, ...Object.values(await pods())]) {
      expect(await ask(server, "shop.test", "a.b.shop.test", "git.corp.test", "example.org"), server).toEqual([
        "192.0.2.80",
        "192.0.2.80",
        "203.0.113.2",
        "203.0.113.1",
      ]);
    }
    expect(await inClient(`nslookup -type=aaaa shop.test. ${CACHE} || true`)).not.toMatch(
      /SERVFAIL|NXDOMAIN|timed out/,
    );
  });

  test("the cache takes cluster names to both CoreDNS servers", async () => {
    let round = 0;
    await eventually(async () => {
      expect(await ask(CACHE, "kubernetes.default.svc.cluster.local")).toEqual(["10.43.0.1"]);
      const name = `absent${round++}-$n.default.svc.cluster.local.`;
      await inClient(`for n in $(seq 30); do nslookup -type=a ${name} ${CACHE} || true; done`);
      const metrics = await inClient(`wget -qO- ${CACHE}:9253/metrics`);
      for (const service of [FIRST, SECOND]) {
        expect(metrics).toContain(`coredns_forward_responses_total{rcode="NXDOMAIN",to="${service}:53"}`);
      }
    });
  });

  test("the cache stays while a pod that nothing would recreate still uses it", async () => {
    await lab.configure(({ dns }) => delete dns.nodeLocal);
    expect(await failedUp(lab)).toContain("that could restart them: default/bare");
    expect(await lab.kubectl("exec", "bare", "--", "nslookup", "-type=a", "shop.test.")).toContain("192.0.2.80");
  });

  test("once it is off no pod has its address, and redirects end with their lines", async () => {
    await lab.configure(({ dns }) => Object.assign(dns, { redirects: undefined, zones: undefined }));
    await lab.kubectl("delete", "pod", "bare", "--now");
    await lab.up();
    expect(await nameserversIn("deployment/client")).toEqual([FIRST, SECOND]);
    expect(await fieldOf(lab, "daemonset node-local-dns -n kube-system", ".metadata.name")).toBe("");
    expect(await ask((await pods())[FIRST], "shop.test")).toEqual(["203.0.113.1"]);
  });
});
