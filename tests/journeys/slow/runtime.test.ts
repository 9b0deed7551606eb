import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { programCommand } from "../../../providers/programs/program";
import { eventually, journey } from "../../lab/harness";
import { orThrow } from "../../lab/harness/process";
import { deployment, expectRestored, invocation, previewed, snapshots } from "../support/cluster";
import { serveCniPlugins } from "../support/cni-plugins";

const install = (name: string) => `apt-get update && apt-get install --yes --no-install-recommends ${name}`;

journey("the host's containerd, behind a bastion", { servers: 1, spare: 1 }, (lab) => {
  const kubectl = (words) => lab.exec("server1", `k3s kubectl --cache-dir /tmp/kubectl ${words}`);
  const tunnels = async () => (await lab.run("sh", "-c", "ss -Htanp | grep -E 'node|\"ssh\"'")).stdout;
  const manifests = (...objects) => ({ manifests: { app: { objects } } });
  const note = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "note", namespace: "default" } };
  let before;

  test("pods run on it, and addons are applied through SSH", async () => {
    // As Debian sets it up, with what a containerd needs to run inside a container.
    const settings = `# The owner's comment.
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/rancher/mirrored-pause:3.6"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
`;
    const bastion = await lab.address("spare1");
    let version;
    await lab.configure((config) => {
      ({ version } = config);
      config.artifacts.airgapImages = false;
      config.ssh.proxyJump = `ops@${bastion}`;
      config.runtime = "containerd";
      config.reserved = { system: { cpu: 0.1 } };
      config.audit = true;
      config.addons = manifests(deployment("web", 1), note);
    });
    await Promise.all([serveCniPlugins(lab), lab.exec("server1", install("containerd"))]);
    await lab.exec("server1", "cat >/etc/containerd/config.toml && systemctl restart containerd", { stdin: settings });
    const images = await readFile(join(lab.mirrorDir, version, "k3s-airgap-images-amd64.tar"));
    await lab.exec("server1", "ctr -n k8s.io images import -", { stdin: images });
    await lab.exec(
      "server1",
      `systemctl disable --now containerd && systemctl mask containerd
       iptables -A INPUT -i eth0 -p tcp -m multiport --dports 22,6443 ! -s ${bastion} -j REJECT`,
    );
    before = await snapshots(lab, ["server1"]);

    await lab.up();
    expect(await kubectl("get deployment web -o jsonpath={.status.readyReplicas}")).toBe("1");
    expect(await lab.exec("server1", "ctr -n k8s.io containers list")).toContain("busybox");
    expect(await lab.exec("server1", "stat -c '%U %a' /opt/cni/bin/bridge")).toBe("root 755\n");
    await eventually(async () => expect(await tunnels()).toBe(""));
  });

  test("the kubelet holds back what is reserved, and the audit log has no Secret's body", async () => {
    const { capacity, allocatable } = JSON.parse(await kubectl("get node server1 -o json")).status;
    expect(allocatable.cpu).toBe(`${capacity.cpu * 1000 - 100}m`);
    expect(await lab.exec("server1", "journalctl --unit k3s")).not.toContain("Error in audit plugin");
    await kubectl("create secret generic audited --from-literal key=hidden-value");
    await eventually(async () => {
      const log = await lab.exec("server1", "grep audited /var/lib/rancher/k3s/server/logs/audit.log");
      expect(log).toContain('"verb":"create"');
      expect(log).not.toContain(btoa("hidden-value"));
    });
  });

  test("plain refresh sees drift on the node and in the cluster, and up repairs it and prunes", async () => {
    await kubectl("delete configmap note");
    await lab.exec(
      "server1",
      "rm /opt/cni/bin/portmap && sed -i s,/opt/cni/bin,/elsewhere, /etc/containerd/config.toml",
    );
    const [k3s, containerd] = [await invocation(lab, "server1"), await lab.exec("server1", "pidof containerd")];
    await lab.refresh();
    await lab.configure((config) => (config.addons = manifests(note)));
    await lab.up();
    expect(await kubectl("get configmap note -o name")).toBe("configmap/note\n");
    expect(await kubectl("get deployment -o name")).toBe("");
    expect(await lab.exec("server1", "test -x /opt/cni/bin/portmap && pidof containerd")).not.toBe(containerd);
    expect(await invocation(lab, "server1")).toBe(k3s);
  });

  test("the tunnel causes no diff in the addons, even in the preview of an upgrade", async () => {
    await lab.configure((config) => (config.version = "v1.34.3+k3s2"));
    expect(await previewed(lab)).not.toContainEqual(expect.stringMatching(/addons|note/));
  });

  test("destroy removes the pods and gives containerd back as it was", async () => {
    await kubectl("run last --image docker.io/library/busybox:1.37 -- sleep 86400");
    await kubectl("wait --for condition=Ready pod/last --timeout 90s");
    await lab.destroy();
    await expectRestored(lab, before);
    expect(await lab.exec("server1", "pgrep -a containerd || true")).toBe("");
    await eventually(async () => expect(await tunnels()).toBe(""));
  });
});

journey("Docker, dual-stack, the user's kubeconfig and hooks", { servers: 1, agents: 1, k3s: "instant" }, (lab) => {
  const settingsOf = async (node) => parse(await lab.exec(node, "cat /etc/rancher/k3s/config.yaml"));
  // Without a bridge and rules of its own, it runs inside a container.
  const dockerWith = (driver) =>
    lab.exec("agent1", "mkdir -p /etc/docker && cat >/etc/docker/daemon.json", {
      stdin: JSON.stringify({ bridge: "none", iptables: false, "exec-opts": [`native.cgroupdriver=${driver}`] }),
    });
  let before;

  test("Docker is started and asked for its cgroup driver; names and addresses come from the machines", async () => {
    await dockerWith("systemd");
    await Promise.all([
      serveCniPlugins(lab),
      lab.exec("agent1", `${install("docker.io")} && systemctl disable --now docker docker.socket`),
      lab.exec(
        "server1",
        "hostname Control-1 && echo 127.0.1.1 Control-1 >>/etc/hosts && ip address add fd00:99::1/64 dev eth0 nodad",
      ),
      lab.exec("agent1", "ip address add fd00:99::2/64 dev eth0 nodad"),
    ]);
    await lab.configure((config) => {
      config.nodeNames = "fqdn";
      config.network = { podCidr: "10.42.0.0/16,fd00:42::/56", serviceCidr: "10.43.0.0/16,fd00:43::/112" };
      config.userKubeconfig = true;
      config.nodes.agent1.runtime = "docker";
      config.registries = { configs: { registry: { auth: { username: "u" } } } };
    });
    const secret = (path, stdin) => orThrow(path, lab.pulumi("config", "set", "--secret", "--path", path, { stdin }));
    await secret("k3s:registries.configs.registry.auth.password", "0123 $x'");
    await secret("k3s:proxy.http", "http://user:proxy-password@10.99.0.1:3128");
    before = await snapshots(lab, ["server1"]);
    await lab.up();

    expect(await settingsOf("agent1")).toMatchObject({
      docker: true,
      "kubelet-arg": expect.arrayContaining(["cgroup-driver=systemd"]),
    });
    const { items } = JSON.parse(await lab.exec("server1", "k3s kubectl get --raw /api/v1/nodes"));
    const control = items.find(({ metadata }) => metadata.name === "control-1.node.cluster.local");
    expect(control.status.addresses.map(({ address }) => address)).toEqual(
      expect.arrayContaining([await lab.address("server1"), "fd00:99::1"]),
    );
  });

  test("the proxy and the registries reach k3s, and their passwords stay out of the state", async () => {
    const environment = await lab.exec("server1", "cat /proc/$(systemctl show --value -p MainPID k3s)/environ");
    expect(environment.split("\0")).toContain("HTTPS_PROXY=http://user:proxy-password@10.99.0.1:3128");
    expect(await lab.exec("server1", "cat /etc/rancher/k3s/registries.yaml")).toContain("0123 $x'");
    expect((await lab.pulumi("stack", "export")).stdout).not.toMatch(/proxy-password|0123 \$x/);
  });

  test("the SSH user can run kubectl on the server", async () => {
    expect(await lab.exec("server1", "stat -c '%U %a' ~ops/.kube/config")).toBe("ops 600\n");
    expect(await lab.exec("server1", "su - ops -c 'kubectl get --raw /api/v1/nodes'")).toContain("control-1");
  });

  test("the kubelet follows when Docker's driver is changed", async () => {
    await dockerWith("cgroupfs");
    await lab.exec("agent1", "systemctl restart docker");
    await lab.up("--refresh");
    const { "kubelet-arg": args } = await settingsOf("agent1");
    expect(args.filter((arg) => arg.startsWith("cgroup-driver"))).toEqual(["cgroup-driver=cgroupfs"]);
  });

  test("the program behind hooks runs a text once, as root, and only on the right host", async () => {
    const ssh = { host: await lab.address("server1"), user: "ops", privateKeyFile: join(lab.home, "lab-key") };
    const hook = async (name, script, { keyOf = "server1", seconds = 60 } = {}) => {
      const node = { cluster: "any", name: "server1", ssh: { ...ssh, hostKey: await lab.hostKey(keyOf) } };
      const stdin = JSON.stringify({ node, role: "server", seconds, script });
      return lab.run(...programCommand("hook"), name, { stdin });
    };
    const greeting = `echo "$(id -un) on $K3S_NODE, a $K3S_ROLE: 100%"`;
    expect(await hook("afterInstall", greeting)).toMatchObject({
      code: 0,
      stdout: "root on server1, a server: 100%\n",
    });
    const [again, failing, elsewhere] = [
      await hook("afterInstall", greeting),
      await hook("beforeInstall", "echo the cause; sleep 60", { seconds: 1 }),
      await hook("beforeRemoval", undefined, { keyOf: "agent1" }),
    ];
    expect(again).toMatchObject({ code: 0, output: "" });
    expect(failing).toMatchObject({ code: 1, output: expect.stringMatching(/the cause\s+it did not end within 1 s/) });
    expect(elsewhere).toMatchObject({ code: 1, output: expect.stringContaining("host key") });
  });

  test("Pulumi runs the hooks in order, and not a removal hook that was only dropped", async ({ skip }) => {
    skip((await lab.run("sh", "-c", "command -v pulumi-resource-command")).code !== 0, "no command plugin on PATH");
    const say = (word) => `echo ${word} >>/var/tmp/hooks`;
    await lab.configure((config) => {
      config.hooks = { beforeInstall: say("before"), afterInstall: say("after"), beforeRemoval: say("removal") };
    });
    await lab.up();
    await lab.configure((config) => delete config.hooks);
    await lab.up();
    expect(await lab.exec("agent1", "cat /var/tmp/hooks")).toBe("before\nafter\n");
  });

  test("destroy takes the kubeconfig away and leaves Docker stopped", async () => {
    await lab.destroy();
    await expectRestored(lab, before);
    const states = await lab.exec("agent1", "systemctl show --value -p ActiveState,UnitFileState docker docker.socket");
    expect(states.split(/\s+/).filter(Boolean)).toEqual(["inactive", "disabled", "inactive", "disabled"]);
  });
});
