import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, journey } from "../../lab/harness";
import { cli, failedUp, succeeds } from "../support/cluster";
import { BUSYBOX, coreDnsBinary, GATEWAY, loadPlaceholderImage, object, PLACEHOLDER } from "../support/placeholders";

const VIP = "10.99.0.100";
const K3S_BUSYBOX = "docker.io/rancher/mirrored-library-busybox:1.37.0";

// As under Vagrant, the default route leads to a private network in which every machine has the same address.
const ADD_NAT = `ip link add nat0 type veth peer name nat1 && ip address add 10.0.2.15/24 dev nat0 &&
  ip link set nat0 up && ip link set nat1 up && ip route replace default via 10.0.2.2`;

const UPSTREAM = `.:53 {
  bind ${GATEWAY}
  template ANY ANY {
    rcode NXDOMAIN
  }
}`;

journey("verify", { servers: 1, agents: 1, freshStack: true }, (lab) => {
  // The stack's kubeconfig names the VIP, which one step takes away.
  const kubectl = (words, stdin?) => lab.exec("server1", `HOME=/tmp k3s kubectl ${words}`, { stdin });
  const leftovers = () => kubectl("get namespaces -l k3s-pulumi/verify -o name");
  const failures = async (...flags) => {
    const { code, stdout, output } = await cli(lab, "verify", ...flags);
    expect(code, output).toBe(1);
    return stdout;
  };
  const whileDropping = async (match, work) => {
    await lab.exec("server1", `iptables -I INPUT -p udp --dport 8472 ${match} -j DROP`);
    return work().finally(() => lab.exec("server1", `iptables -D INPUT -p udp --dport 8472 ${match} -j DROP`));
  };

  test("a new cluster on a second network passes the checks at the end of its up", async () => {
    for (const node of lab.nodes) await lab.exec(node, ADD_NAT);
    await loadPlaceholderImage(lab, "server1");
    await writeFile(join(lab.scratch, "Corefile"), UPSTREAM);
    lab.spawn(await coreDnsBinary(lab), "-conf", join(lab.scratch, "Corefile"));
    await lab.configure((config) => {
      config.network = { vip: { address: VIP, image: PLACEHOLDER } };
      config.dns = { upstreams: GATEWAY };
      config.verify = { timeout: 30 };
    });
    expect((await lab.up()).output).toMatch(/passed +pod-network +pods reach each other across 2 nodes/);
    expect(await lab.exec("agent1", "cat /etc/rancher/k3s/config.yaml")).toContain('flannel-iface: "eth0"');
  });

  test("the command passes every check, and leaves nothing", async () => {
    const storageClass = object("storage.k8s.io/v1", "StorageClass", "disks", undefined, {
      provisioner: "a.test/disk",
    });
    Object.assign(storageClass.metadata, { annotations: { "storageclass.kubernetes.io/is-default-class": "true" } });
    await kubectl("create -f -", JSON.stringify(storageClass));
    // The part of a provisioner whose class retains its volumes.
    const provision = async () => {
      const [{ metadata, spec }] = JSON.parse(await kubectl("get pvc -A -o json")).items;
      const { name, namespace, uid } = metadata;
      const { accessModes, storageClassName, resources } = spec;
      const volume = { accessModes, storageClassName, capacity: resources.requests, hostPath: { path: "/tmp/disk" } };
      const claimed = { spec: { ...volume, claimRef: { name, namespace, uid } } };
      await kubectl("create -f -", JSON.stringify(object("v1", "PersistentVolume", `pvc-${uid}`, undefined, claimed)));
    };
    const [{ stdout, output }] = await Promise.all([
      cli(lab, "verify", "--json"),
      eventually(provision, { timeout: 60_000 }),
    ]);

    const { ok, checks } = JSON.parse(stdout);
    expect(
      checks.filter(({ status }) => status !== "passed"),
      output,
    ).toEqual([]);
    expect([ok, checks.length, await leftovers()]).toEqual([true, 15, ""]);
    await eventually(async () => expect(await kubectl("get pv -o name")).toBe(""));
    await kubectl("delete storageclass disks");
  });

  test("overlay blocked", async () => {
    const text = await whileDropping("", failures);
    expect(text).toMatch(/FAILED +pod-network +UDP 8472 from agent1 does not reach server1\n +A firewall/);
    expect(text).toMatch(/skipped +storage/);
  });

  test("MTU too large", async () => {
    const text = await whileDropping("-m length --length 1401:", failures);
    expect(text).toMatch(/passed +pod-network/);
    expect(text).toMatch(/1450 bytes are lost between agent1 and server1, though packets of 1350 pass\n.*MTU is too/);
  });

  test("no CoreDNS", async () => {
    await kubectl("scale -n kube-system deployment/coredns --replicas=0");
    await kubectl("wait -n kube-system --for=delete pod -l k8s-app=kube-dns");
    expect(await failures()).toMatch(/FAILED +cluster-dns +10.43.0.10 does not answer.*\n.*coredns is scaled to 0/);
    expect(await cli(lab, "status")).toMatchObject({ code: 1, stdout: expect.stringContaining("scaled to 0") });
    await kubectl("scale -n kube-system deployment/coredns --replicas=1");
  });

  test("VIP gone", async () => {
    await lab.exec("server1", `ip address del ${VIP}/32 dev eth0`);
    expect(await failures()).toMatch(/FAILED +vip +the API does not answer at 10.99.0.100 .*\n +No server holds/);
    await lab.exec("server1", `ip address add ${VIP}/32 dev eth0`);
  });

  test("image missing", async () => {
    await lab.exec("agent1", `k3s ctr images remove ${K3S_BUSYBOX}`);
    expect(await failures()).toContain(`on agent1, the pod cannot pull the image ${K3S_BUSYBOX}`);
  });

  test("a killed run's pods go at the next run, and that one's after Ctrl-C", async () => {
    const interrupt = async (signal, earlier = "") => {
      const run = lab.spawn("node", "dist/cli/main.js", "verify", "--image", BUSYBOX);
      await eventually(async () => expect((await leftovers()).replace(earlier, "")).not.toBe(""));
      return run.stop(signal);
    };
    await interrupt("SIGKILL");
    const { code, output } = await interrupt("SIGINT", await leftovers());
    expect([code, await leftovers()], output).toEqual([130, ""]);
  });

  test("wrong interface: up fails until it is put right", async () => {
    await lab.configure((config) => {
      config.nodes.agent1.config = { "flannel-iface": "nat0" };
      config.upgrade = { drain: { enabled: false } };
      config.verify = { timeout: 1, image: BUSYBOX };
    });
    const cause = "flannel on agent1 uses nat0 (10.0.2.15), but the node's address is 10.99.2.1";
    expect(await failedUp(lab)).toContain(`${cause}. Set k3s:nodes.agent1.interface to eth0.`);

    await lab.configure((config) => {
      delete config.nodes.agent1.config;
      config.verify = { image: BUSYBOX };
    });
    await lab.up();
    await succeeds(cli(lab, "status"));
  });
});
